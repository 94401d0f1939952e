//! `freshgate wait`: asks a server about one window until that is ready.

use crate::http::READ_TOKEN;
use anyhow::{Context, Result, bail};
use freshgate::model::calendar::{Local, Utc, parse_instant};
use serde_json::Value as Json;
use std::process::ExitCode;
use std::time::{Duration, Instant};
use ureq::tls::{Certificate, TlsConfig};

const POLL_EVERY: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
pub struct Wait {
    /// The server, such as http://127.0.0.1:8080. Its read token comes from FRESHGATE_READ_TOKEN
    #[arg(long)]
    url: url::Url,
    /// Any time in the window, such as 2026-07-03T12:00:00Z
    #[arg(long, value_name = "TIME")]
    window: String,
    /// Give up after this long [default: never]
    #[arg(long, value_name = "DURATION")]
    timeout: Option<String>,
}

impl Wait {
    pub fn run(&self) -> Result<ExitCode> {
        let time =
            Local::at(parse_instant(&self.window, &Utc).context("--window")?, &Utc).rfc3339();
        let timeout = self
            .timeout
            .as_deref()
            .map(freshgate::Duration::parse)
            .transpose()
            .context("--timeout")?;
        let deadline = timeout.map(|timeout| Instant::now() + Duration::from(timeout));
        anyhow::ensure!(
            matches!(self.url.scheme(), "http" | "https"),
            "--url must start with http:// or https://"
        );
        let mut url = self.url.clone();
        url.set_path(&format!("{}/window", url.path().trim_end_matches('/')));
        url.query_pairs_mut().append_pair("time", &time);
        let agent = self.agent();
        let mut has_warned = false;
        loop {
            let answer = ask(&agent, url.as_str())?;
            let is_out_of_time = deadline.is_some_and(|deadline| Instant::now() >= deadline);
            match answer {
                Ok(window) if window["state"] == "ready" => {
                    println!("{window}");
                    return Ok(ExitCode::SUCCESS);
                }
                Ok(window) if is_out_of_time => {
                    let missing: Vec<_> = window["missing"]
                        .as_array()
                        .into_iter()
                        .flatten()
                        .filter_map(Json::as_str)
                        .collect();
                    let missing = if missing.is_empty() {
                        "no source is missing".into()
                    } else {
                        format!("missing: {}", missing.join(", "))
                    };
                    eprintln!(
                        "freshgate: the window at {time} is {}, not ready; {missing}",
                        window["state"].as_str().unwrap_or("unknown")
                    );
                    return Ok(ExitCode::FAILURE);
                }
                Err(cause) if is_out_of_time => bail!("the server did not answer in time: {cause}"),
                Err(cause) if !has_warned => {
                    has_warned = true;
                    eprintln!("freshgate: still trying to reach the server: {cause}");
                }
                _ => {}
            }
            std::thread::sleep(POLL_EVERY);
        }
    }

    fn agent(&self) -> ureq::Agent {
        let roots = if self.url.scheme() == "https" {
            rustls_native_certs::load_native_certs().certs
        } else {
            vec![]
        };
        let roots = roots
            .iter()
            .map(|root| Certificate::from_der(root).to_owned());
        let tls = TlsConfig::builder()
            .root_certs(roots.into())
            .unversioned_rustls_crypto_provider(crate::tls::provider())
            .build();
        ureq::Agent::config_builder()
            .http_status_as_error(false)
            .timeout_global(Some(Duration::from_secs(5)))
            .tls_config(tls)
            .build()
            .into()
    }
}

/// The outer error is final. The inner one may pass, as when the server restarts.
fn ask(agent: &ureq::Agent, url: &str) -> Result<Result<Json, String>> {
    let request = std::env::var(READ_TOKEN)
        .into_iter()
        .fold(agent.get(url), |request, token| {
            request.header("Authorization", format!("Bearer {token}"))
        });
    match request
        .call()
        .and_then(|mut response| Ok((response.status(), response.body_mut().read_to_string()?)))
    {
        Ok((status, body)) if status.is_success() => Ok(Ok(
            serde_json::from_str(&body).context("the answer is not from `freshgate serve`")?
        )),
        Ok((status, body)) if status.is_client_error() => {
            bail!(
                "the server answered {status}: {}",
                freshgate::model::excerpt(body)
            )
        }
        Ok((_, body)) => Ok(Err(freshgate::model::excerpt(body))),
        Err(cause) => Ok(Err(cause.to_string())),
    }
}
