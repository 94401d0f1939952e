//! Refuses foreign hosts and origins, and requests without their token.

use super::{Listening, READ_TOKEN, WRITE_TOKEN, assets};
use anyhow::{Result, ensure};
use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderName, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use freshgate::model::excerpt;
use std::collections::HashSet;
use std::net::IpAddr;
use std::sync::{Arc, Mutex};
use subtle::ConstantTimeEq;
use tower_http::cors::{AllowOrigin, CorsLayer};

const MOST_LOGGED: usize = 100;

pub struct Guard {
    is_loopback: bool,
    origins: Vec<String>,
    hosts: Vec<String>,
    read_token: Option<String>,
    write_token: Option<String>,
    /// A browser hides why a socket was refused, so each cause is also logged, once.
    logged: Mutex<HashSet<String>>,
}

impl Guard {
    pub fn new(listening: &Listening, is_loopback: bool, takes_writes: bool) -> Result<Self> {
        let [read_token, write_token] = [READ_TOKEN, WRITE_TOKEN]
            .map(|name| std::env::var(name).ok().filter(|token| !token.is_empty()));
        let wanted = if takes_writes {
            format!("{READ_TOKEN} and {WRITE_TOKEN}")
        } else {
            READ_TOKEN.into()
        };
        let has_tokens = read_token.is_some() && (write_token.is_some() || !takes_writes);
        ensure!(
            is_loopback || has_tokens,
            "{} can be reached from other machines, so set {wanted}",
            listening.listen
        );
        ensure!(
            !takes_writes || read_token.is_none() || write_token.is_some(),
            "with {READ_TOKEN} set, set {WRITE_TOKEN} too, or anyone could write"
        );
        ensure!(
            read_token.is_none() || read_token != write_token,
            "{READ_TOKEN} and {WRITE_TOKEN} must differ, or every reader could write"
        );
        let tidy = |names: &[String]| {
            names
                .iter()
                .map(|name| name.trim_end_matches('/').to_lowercase())
                .collect()
        };
        Ok(Self {
            is_loopback,
            origins: tidy(&listening.allow_origin),
            hosts: tidy(&listening.allow_host),
            read_token,
            write_token,
            logged: Mutex::default(),
        })
    }

    fn log_once(&self, cause: &str) {
        let Ok(mut logged) = self.logged.lock() else {
            return;
        };
        if logged.len() < MOST_LOGGED && !logged.contains(cause) {
            logged.insert(cause.into());
            eprintln!("freshgate: refused a request: {cause}");
        }
    }

    fn refusal(&self, request: &Request) -> Option<(StatusCode, String)> {
        let text = |name: HeaderName| {
            request
                .headers()
                .get(name)
                .map(|value| String::from_utf8_lossy(value.as_bytes()).to_lowercase())
        };
        let host = text(header::HOST).unwrap_or_default();
        let name = host
            .parse::<Authority>()
            .map(|authority| authority.host().to_owned())
            .unwrap_or_default();
        // Only a name can be pointed at this machine by someone else's DNS.
        let is_own_address = name
            .trim_matches(['[', ']'])
            .parse::<IpAddr>()
            .is_ok_and(|address| address.is_loopback() || !self.is_loopback);
        if !is_own_address
            && name != "localhost"
            && !self
                .hosts
                .iter()
                .any(|allowed| *allowed == name || *allowed == host)
        {
            return Some((
                StatusCode::FORBIDDEN,
                format!(
                    "the host {0:?} is not allowed; start with --allow-host {0}",
                    excerpt(name)
                ),
            ));
        }
        let is_own = |origin: &String| {
            origin
                .split_once("://")
                .is_some_and(|(_, authority)| authority == host)
        };
        if let Some(origin) = text(header::ORIGIN).filter(|origin| {
            !is_own(origin)
                && !self
                    .origins
                    .iter()
                    .any(|allowed| allowed == origin || allowed == "*")
        }) {
            return Some((
                StatusCode::FORBIDDEN,
                format!(
                    "the origin {0:?} is not allowed; start with --allow-origin {0}",
                    excerpt(origin)
                ),
            ));
        }
        let (token, variable) = match request.uri().path() {
            path if assets::is_asset(path) || request.method() == Method::OPTIONS => return None,
            "/ping" => return None,
            "/ingest" | "/write" | "/api/v2/write" => (self.write_token.as_ref()?, WRITE_TOKEN),
            _ => (self.read_token.as_ref()?, READ_TOKEN),
        };
        let is_right = given_token(request)
            .is_some_and(|given| given.as_bytes().ct_eq(token.as_bytes()).into());
        (!is_right).then(|| {
            (
                StatusCode::UNAUTHORIZED,
                format!(
                    "send the server's {variable} as `Authorization: Bearer …` or as `?token=…`"
                ),
            )
        })
    }
}

/// Clients of Influx 1 have only a password to send it as, in the header or as `p`.
fn given_token(request: &Request) -> Option<String> {
    let header = request.headers().get(header::AUTHORIZATION);
    match header.and_then(|value| value.to_str().ok()?.split_once(' ')) {
        Some((scheme, credentials)) if scheme.eq_ignore_ascii_case("basic") => {
            let credentials = String::from_utf8(BASE64_STANDARD.decode(credentials).ok()?).ok()?;
            credentials
                .split_once(':')
                .map(|(_user, password)| password.into())
        }
        Some((_, token)) => Some(token.into()),
        None => {
            let mut query = url::form_urlencoded::parse(request.uri().query()?.as_bytes());
            query
                .find(|(key, _)| key == "token" || key == "p")
                .map(|(_, token)| token.into())
        }
    }
}

pub async fn check(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    if let Some((status, cause)) = guard.refusal(&request) {
        guard.log_once(&cause);
        return (status, cause + "\n").into_response();
    }
    next.run(request).await
}

/// Lets in every origin that [`check`] has let pass.
pub fn cors() -> CorsLayer {
    let headers = [
        header::AUTHORIZATION,
        header::CONTENT_ENCODING,
        header::CONTENT_TYPE,
        HeaderName::from_static("last-event-id"),
    ];
    CorsLayer::new()
        .allow_origin(AllowOrigin::mirror_request())
        .allow_headers(headers)
}
