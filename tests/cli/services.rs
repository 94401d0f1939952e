//! A private PostgreSQL and mosquitto on loopback, and plain SQL on either store.

use crate::support::{Folder, Process, eventually};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::PathBuf;
use std::process::{Command, Stdio};

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port()
}

/// Looks on the PATH, then where Debian keeps servers.
fn program(name: &str) -> PathBuf {
    let debian = std::fs::read_dir("/usr/lib/postgresql")
        .into_iter()
        .flatten()
        .flatten()
        .map(|version| version.path().join("bin"));
    let mut folders = debian
        .chain(std::env::split_paths(&std::env::var_os("PATH").unwrap()).collect::<Vec<_>>())
        .chain(["/usr/sbin".into()]);
    folders
        .find_map(|folder| Some(folder.join(name)).filter(|path| path.exists()))
        .unwrap_or_else(|| panic!("{name} is not installed; scripts/test installs it"))
}

pub struct Postgres {
    folder: Folder,
    port: u16,
}

impl Postgres {
    pub fn new() -> Self {
        let postgres = Self {
            folder: Folder::new(),
            port: free_port(),
        };
        std::fs::set_permissions(postgres.folder.0.path(), PermissionsExt::from_mode(0o777))
            .unwrap();
        assert!(postgres.run(
            "initdb",
            &[
                "--auth=trust",
                "--username=gate",
                "--no-sync",
                "--encoding=UTF8",
                "--locale=C"
            ]
        ));
        postgres.start();
        postgres
    }

    /// PostgreSQL will not run as root.
    fn run(&self, name: &str, arguments: &[&str]) -> bool {
        let is_root = self.folder.0.path().metadata().unwrap().uid() == 0;
        let mut command = Command::new(program(if is_root { "runuser" } else { name }));
        if is_root {
            command.args(["-u", "postgres", "--"]).arg(program(name));
        }
        command
            .args(["-D", &self.folder.path("data")])
            .args(arguments)
            .current_dir("/")
            .stdout(Stdio::null())
            .status()
            .unwrap()
            .success()
    }

    pub fn start(&self) {
        let options = format!(
            "-p {} -c listen_addresses=127.0.0.1 -c unix_socket_directories=''",
            self.port
        );
        assert!(self.run(
            "pg_ctl",
            &[
                "start",
                "-w",
                "-l",
                &self.folder.path("log"),
                "-o",
                &options
            ]
        ));
    }

    pub fn crash(&self) {
        self.run("pg_ctl", &["stop", "-m", "immediate"]);
    }

    pub fn url(&self) -> String {
        format!("postgres://gate@127.0.0.1:{}/postgres", self.port)
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.crash();
    }
}

/// Runs a query whose one column is a whole number.
pub fn sql(store: &str, query: &str) -> Vec<i64> {
    if store.starts_with("postgres://") {
        let rows = postgres::Client::connect(store, postgres::NoTls)
            .unwrap()
            .query(query, &[])
            .unwrap();
        return rows.iter().map(|row| row.get(0)).collect();
    }
    let connection = rusqlite::Connection::open(store).unwrap();
    let mut statement = connection.prepare(query).unwrap();
    statement
        .query_map([], |row| row.get(0))
        .unwrap()
        .map(Result::unwrap)
        .collect()
}

/// Runs any number of statements.
pub fn run_sql(store: &str, statements: &str) {
    match store.starts_with("postgres://") {
        true => postgres::Client::connect(store, postgres::NoTls)
            .unwrap()
            .batch_execute(statements)
            .unwrap(),
        false => rusqlite::Connection::open(store)
            .unwrap()
            .execute_batch(statements)
            .unwrap(),
    }
}

pub struct Broker {
    pub port: u16,
    _process: Process,
    folder: Folder,
}

impl Broker {
    pub fn new() -> Self {
        let (folder, port) = (Folder::new(), free_port());
        let settings = folder.write(
            "mosquitto.conf",
            format!("listener {port} 127.0.0.1\nallow_anonymous true\n"),
        );
        let process = Process(
            Command::new(program("mosquitto"))
                .args(["-c", &settings])
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
        );
        eventually("the broker listens", || {
            TcpStream::connect(("127.0.0.1", port)).ok()
        });
        Self {
            port,
            _process: process,
            folder,
        }
    }

    pub fn publish(&self, topic: &str, payload: impl AsRef<[u8]>) {
        self.publish_at("1", topic, payload);
    }

    pub fn publish_at(&self, qos: &str, topic: &str, payload: impl AsRef<[u8]>) {
        let file = self.folder.write("payload", payload);
        let arguments = [
            "-h",
            "127.0.0.1",
            "-p",
            &self.port.to_string(),
            "-q",
            qos,
            "-t",
            topic,
            "-f",
            &file,
        ];
        assert!(
            Command::new(program("mosquitto_pub"))
                .args(arguments)
                .status()
                .unwrap()
                .success()
        );
    }
}
