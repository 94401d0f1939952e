//! Runs the command, and talks to it as a server.

use freshgate::sync::{self, Request, SyncMessage};
use serde_json::Value as Json;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

pub const BINARY: &str = env!("CARGO_BIN_EXE_freshgate");
/// 2026-07-03T12:00:00Z
pub const NOON: i64 = 1_783_080_000_000;

pub fn now() -> i64 {
    SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap()
        .as_millis() as i64
}

/// Exit code, standard output and standard error.
pub fn run(arguments: &[&str]) -> (i32, String, String) {
    let output = Command::new(BINARY)
        .args(arguments)
        .stdin(Stdio::null())
        .output()
        .unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8(output.stdout).unwrap(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

#[track_caller]
pub fn eventually<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(30);
    loop {
        if let Some(result) = check() {
            return result;
        }
        assert!(Instant::now() < deadline, "never happened: {what}");
        std::thread::sleep(Duration::from_millis(25));
    }
}

/// A process that is killed, with no chance to tidy up, when dropped.
pub struct Process(pub Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub type Socket = tungstenite::WebSocket<tungstenite::stream::MaybeTlsStream<std::net::TcpStream>>;

pub struct Server {
    pub url: String,
    pub process: Process,
}

pub fn agent() -> ureq::Agent {
    ureq::Agent::config_builder()
        .http_status_as_error(false)
        .proxy(None)
        .timeout_global(Some(Duration::from_secs(30)))
        .build()
        .into()
}

/// Status and body; status 0 where there was no answer.
pub fn outcome(response: Result<ureq::http::Response<ureq::Body>, ureq::Error>) -> (u16, String) {
    let read = |mut response: ureq::http::Response<ureq::Body>| {
        Ok((
            response.status().as_u16(),
            response
                .body_mut()
                .with_config()
                .limit(1 << 30)
                .read_to_string()?,
        ))
    };
    response.and_then(read).unwrap_or_default()
}

impl Server {
    pub fn start(arguments: &[&str]) -> Self {
        Self::spawn(Command::new(BINARY).args(arguments).stderr(Stdio::null()))
    }

    pub fn spawn(command: &mut Command) -> Self {
        let mut child = command
            .args(["--listen", "127.0.0.1:0"])
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let url = BufReader::new(child.stdout.take().unwrap())
            .lines()
            .next()
            .expect("the server did not start")
            .unwrap();
        Self {
            url,
            process: Process(child),
        }
    }

    pub fn get(&self, path: &str) -> (u16, String) {
        outcome(agent().get(format!("{}{path}", self.url)).call())
    }

    #[track_caller]
    pub fn json(&self, path: &str) -> Json {
        let (status, body) = self.get(path);
        assert_eq!(status, 200, "{body}");
        serde_json::from_str(&body).unwrap()
    }

    pub fn post(&self, body: impl ToString) -> (u16, String) {
        outcome(
            agent()
                .post(format!("{}/ingest", self.url))
                .send(body.to_string()),
        )
    }

    /// `/feed` as a page opens it, read up to the end of its opening history.
    pub fn page(&self) -> Socket {
        let address = format!("{}/feed", self.url.replace("http", "ws"))
            .parse()
            .unwrap();
        let request =
            tungstenite::ClientRequestBuilder::new(address).with_sub_protocol(sync::PROTOCOL);
        let mut socket = tungstenite::connect(request).unwrap().0;
        socket
            .send(sync::encode(&Request::Open { last_event: None }).into())
            .unwrap();
        loop {
            let messages: Vec<SyncMessage> =
                sync::decode(&socket.read().unwrap().into_data()).unwrap();
            if matches!(messages.last(), Some(SyncMessage::CaughtUp { .. })) {
                return socket;
            }
        }
    }

    pub fn signal(&self, name: &str) {
        assert!(
            Command::new("sh")
                .args(["-c", &format!("kill -{name} {}", self.process.0.id())])
                .status()
                .unwrap()
                .success()
        );
    }

    pub fn socket(&self, path: &str) -> Socket {
        tungstenite::connect(format!("{}{path}", self.url.replace("http", "ws")))
            .unwrap()
            .0
    }
}

pub struct Folder(pub tempfile::TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().into()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        std::fs::write(self.path(name), content).unwrap();
        self.path(name)
    }
}
