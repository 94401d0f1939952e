//! Servers are safe by default.

use crate::support::{BINARY, Folder, Server, agent, outcome, run};
use std::io::{Read, Write};
use std::process::{Command, Stdio};

#[test]
fn foreign_origins_and_hosts_are_refused_with_the_flag_to_use() {
    let folder = Folder::new();
    for command in [
        &["demo"][..],
        &["view", "examples/orders.ndjson"],
        &["serve", "--store", &folder.path("gate.db")],
    ] {
        let server = Server::start(
            &[
                command,
                &[
                    "--allow-origin",
                    "http://localhost:5173",
                    "--allow-host",
                    "gate.example",
                ],
            ]
            .concat(),
        );
        let ask = |name, value: &str| {
            outcome(
                agent()
                    .get(format!("{}/freshgate.js", server.url))
                    .header(name, value)
                    .call(),
            )
        };
        assert_eq!(
            ask("Origin", "http://other.example"),
            (
                403,
                "the origin \"http://other.example\" is not allowed; start with --allow-origin http://other.example\n"
                    .into()
            )
        );
        assert_eq!(
            ask("Host", "other.example:80"),
            (403, "the host \"other.example\" is not allowed; start with --allow-host other.example\n".into())
        );
        assert_eq!(
            [
                ask("Origin", "http://localhost:5173").0,
                ask("Origin", &server.url).0,
                ask("Host", "gate.example").0
            ],
            [200; 3]
        );
    }
}

#[test]
fn another_address_needs_tokens() {
    let (code, _, error) = run(&["serve", "--listen", "0.0.0.0:0"]);
    assert!(
        code == 2 && error.contains("FRESHGATE_READ_TOKEN and FRESHGATE_WRITE_TOKEN"),
        "{error}"
    );
    assert_eq!(run(&["demo", "--listen", "0.0.0.0:0"]).0, 2);
}

#[test]
fn each_token_opens_only_its_own_door_and_never_reaches_the_log() {
    let folder = Folder::new();
    let tokens = [
        ("FRESHGATE_READ_TOKEN", "secret-read"),
        ("FRESHGATE_WRITE_TOKEN", "secret-write"),
    ];
    let mut server = Server::spawn(
        Command::new(BINARY)
            .args(["serve", "--store", &folder.path("gate.db")])
            .envs(tokens)
            .stderr(Stdio::piped()),
    );
    let write = |token| {
        outcome(
            agent()
                .post(format!("{}/ingest", server.url))
                .header("Authorization", format!("Bearer {token}"))
                .send(r#"{"source":"a"}"#),
        )
        .0
    };
    assert_eq!(
        [write("secret-write"), write("secret-read"), write("")],
        [200, 401, 401]
    );
    for path in ["/report", "/metrics", "/events", "/feed", "/window"] {
        assert_eq!(
            [
                server.get(path).0,
                server.get(&format!("{path}?token=secret-write")).0
            ],
            [401, 401],
            "{path}"
        );
    }
    assert_eq!(
        [server.get("/report?token=secret-read").0, server.get("/").0],
        [200, 200]
    );

    let (mut stderr, mut log) = (server.process.0.stderr.take().unwrap(), String::new());
    drop(server);
    stderr.read_to_string(&mut log).unwrap();
    assert!(log.contains("refused") && !log.contains("secret"), "{log}");
}

#[test]
fn limits_give_quick_refusals() {
    let folder = Folder::new();
    let server = Server::start(&["serve", "--store", &folder.path("gate.db")]);
    let (mut stream, mut status) = (
        std::net::TcpStream::connect(server.url.trim_start_matches("http://")).unwrap(),
        [0; 12],
    );
    stream
        .write_all(b"POST /ingest HTTP/1.1\r\nHost: localhost\r\nContent-Length: 999999999\r\n\r\n")
        .unwrap();
    stream.read_exact(&mut status).unwrap();
    assert_eq!(&status, b"HTTP/1.1 413", "before any of the body is sent");

    let (status, receipt) = server.post(r#"{"type":"config","config":{}}"#);
    assert!(status == 400 && receipt.contains("not steer"), "{receipt}");
    let (_, receipt) = server.post(
        (0..20_005)
            .map(|channel| format!("{{\"source\":\"a\",\"channel\":\"c{channel}\",\"value\":1}}\n"))
            .collect::<String>(),
    );
    assert!(
        receipt.contains(r#""accepted":20000"#) && receipt.contains("limit of 20000 channels"),
        "{receipt}"
    );

    let _open: Vec<_> = (0..256).map(|_| server.socket("/ingest")).collect();
    assert_eq!(
        server.get("/events"),
        (503, "the limit of 256 open connections is reached\n".into())
    );
}
