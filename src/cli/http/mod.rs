//! What every server command shares: the listener, the page, the guard and WebSockets.

mod assets;
mod guard;
mod socket;

pub use socket::{Socket, accept, accept_page, stream_permit};

use anyhow::{Context, Result, anyhow};
use axum::Router;
use axum::serve::ListenerExt;
use guard::Guard;
use std::net::TcpListener;
use std::process::ExitCode;
use std::sync::Arc;

pub const READ_TOKEN: &str = "FRESHGATE_READ_TOKEN";
pub const WRITE_TOKEN: &str = "FRESHGATE_WRITE_TOKEN";

#[derive(clap::Args)]
pub struct Listening {
    /// Port 0 picks a free one. An address beyond loopback needs FRESHGATE_READ_TOKEN, and for `serve` FRESHGATE_WRITE_TOKEN
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080")]
    listen: String,
    /// Let pages from this origin connect, such as http://localhost:5173
    #[arg(long, value_name = "ORIGIN")]
    allow_origin: Vec<String>,
    /// Answer to this host name too, such as gate.plant.example
    #[arg(long, value_name = "NAME")]
    allow_host: Vec<String>,
}

pub struct Server {
    listener: TcpListener,
    guard: Guard,
}

impl Listening {
    pub fn bind(&self, takes_writes: bool) -> Result<Server> {
        let addresses: Vec<_> = std::net::ToSocketAddrs::to_socket_addrs(&self.listen)
            .with_context(|| {
                format!(
                    "--listen {}: expected an address such as 127.0.0.1:8080",
                    self.listen
                )
            })?
            .collect();
        let guard = Guard::new(
            self,
            addresses.iter().all(|address| address.ip().is_loopback()),
            takes_writes,
        )?;
        let listener = TcpListener::bind(&addresses[..]).map_err(|error| match error.kind() {
            std::io::ErrorKind::AddrInUse => anyhow!(
                "{} is already in use; choose another port with --listen, such as --listen 127.0.0.1:0",
                self.listen
            ),
            _ => anyhow!("cannot listen on {}: {error}", self.listen),
        })?;
        Ok(Server { listener, guard })
    }
}

impl Server {
    /// Serves the page and `routes` until Ctrl-C, with `background` running beside them.
    pub fn serve(
        self,
        routes: Router,
        background: impl Future<Output = ()> + Send + 'static,
    ) -> Result<ExitCode> {
        let app = routes.merge(assets::routes()).layer(guard::cors()).layer(
            axum::middleware::from_fn_with_state(Arc::new(self.guard), guard::check),
        );
        let runtime = tokio::runtime::Runtime::new()?;
        runtime.block_on(async {
            self.listener.set_nonblocking(true)?;
            let listener = tokio::net::TcpListener::from_std(self.listener)?;
            let stop = stop_signal()?;
            println!("http://{}", listener.local_addr()?);
            tokio::spawn(background);
            tokio::select! {
                outcome = axum::serve(listener.tap_io(|stream| drop(stream.set_nodelay(true))), app) => outcome?,
                () = stop => eprintln!("freshgate: stopped"),
            }
            anyhow::Ok(())
        })?;
        runtime.shutdown_background();
        Ok(ExitCode::SUCCESS)
    }
}

#[cfg(unix)]
fn stop_signal() -> Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) = (
        signal(SignalKind::interrupt())?,
        signal(SignalKind::terminate())?,
    );
    Ok(async move {
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
    })
}

#[cfg(not(unix))]
fn stop_signal() -> Result<impl Future<Output = ()>> {
    Ok(async { drop(tokio::signal::ctrl_c().await) })
}
