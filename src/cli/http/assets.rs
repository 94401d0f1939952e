//! The page and its bundle, built into the binary.

use axum::Router;
use axum::body::Bytes;
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use axum::routing::get;

/// Names a folder to serve in place of the built-in bundle, as the browser tests do with a fresh build.
const BUNDLE_OVERRIDE: &str = "FRESHGATE_BUNDLE";
const POLICY: &str = "default-src 'self'; script-src 'self' 'wasm-unsafe-eval'; connect-src 'self' ws: wss:; img-src 'self' data:; base-uri 'none'";

macro_rules! asset {
    ($path:literal, $file:literal, $kind:literal) => {
        (
            $path,
            $file,
            $kind,
            include_bytes!(concat!("../../../www/dist/", $file)),
        )
    };
}

const ASSETS: [(&str, &str, &str, &[u8]); 5] = [
    asset!("/", "index.html", "text/html; charset=utf-8"),
    asset!("/page.js", "page.js", "text/javascript"),
    asset!("/page.css", "page.css", "text/css"),
    asset!("/freshgate.js", "freshgate.js", "text/javascript"),
    asset!("/freshgate.wasm", "freshgate.wasm", "application/wasm"),
];

pub fn is_asset(path: &str) -> bool {
    ASSETS.iter().any(|asset| asset.0 == path)
}

pub fn routes() -> Router {
    ASSETS
        .into_iter()
        .fold(Router::new(), |router, (path, file, kind, built_in)| {
            let fresh = std::env::var_os(BUNDLE_OVERRIDE)
                .and_then(|folder| std::fs::read(std::path::Path::new(&folder).join(file)).ok());
            let body = fresh.map_or(Bytes::from_static(built_in), Bytes::from);
            let headers = [
                (CONTENT_TYPE, kind),
                (CACHE_CONTROL, "no-cache"),
                (CONTENT_SECURITY_POLICY, POLICY),
                (X_CONTENT_TYPE_OPTIONS, "nosniff"),
                (REFERRER_POLICY, "no-referrer"),
            ];
            router.route(path, get(async move || (headers, body)))
        })
}
