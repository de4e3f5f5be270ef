//! A server of the MySQL protocol, with a thread and a session for each connection.
//!
//! ```text
//! listener threads --- accept ---> connection threads --- run statements ---> sessions
//!                                         ^
//! the caller's thread, as watchdog -------+  ends those that are late, gone or killed
//! ```
//!
//! A connection's thread only ever blocks on its own socket or on a lock. The watchdog closes the socket
//! and cancels the statement, and the thread then unwinds and frees all that it has. So a client that
//! misbehaves, or a panic, ends one connection and no other.
//!
//! | Module | Job |
//! |---|---|
//! | this file | listening, and starting and ending connections |
//! | `limits` | the stated limits |
//! | `watchdog` | deadlines, vanished clients and memory |
//! | `stream`, `packets` | a socket with or without TLS, and the packets on it |
//! | `login` | the handshake and the password |
//! | `command` | reading a client's packet as a command |
//! | `connection` | carrying commands out |
//! | `statements` | prepared statements and their parameters |
//! | `text` | character sets, and cutting a query into statements |
//! | `reply`, `columns` | results, errors, and the descriptions of columns |
//! | `recorder` | the log that `--record` writes |

mod columns;
mod command;
mod connection;
mod limits;
mod login;
mod packets;
mod recorder;
mod reply;
mod statements;
mod stream;
#[cfg(test)]
mod tests;
mod text;
mod watchdog;

use std::io::{self, Write};
use std::net::{SocketAddr, TcpListener};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use socket2::{SockAddr, Socket, TcpKeepalive};

use crate::error::error;
use crate::files::FileAccess;
use crate::session::Database;
use crate::stack::STACK_BYTES;
use crate::system::Client;
use crate::variables::USABLE_MEMORY;
use connection::Connection;
use recorder::Recorder;
use watchdog::Watchdog;

pub use limits::DEFAULT_MAX_CONNECTIONS;

/// How often the watchdog looks at the connections.
const TICK: Duration = Duration::from_millis(50);

/// How long the server waits, as it stops, for its connections to roll back.
const STOP_TIMEOUT: Duration = Duration::from_secs(10);

/// An idle TCP connection is probed after this long, in case the client's machine has gone.
const KEEPALIVE: Duration = Duration::from_secs(60);

/// How a server is to run.
#[derive(Default)]
pub struct Settings {
    /// The password of `root`. Without one, only an empty password is accepted.
    pub password: Option<String>,
    /// The PEM files of the certificate chain and of its key, with which to offer TLS.
    pub certificate: Option<(PathBuf, PathBuf)>,
    /// The one folder whose files clients may read and write.
    pub files: Option<PathBuf>,
    /// The file to which to append the statements that clients run.
    pub record: Option<PathBuf>,
    pub max_connections: usize,
    /// The most bytes of memory for the process. The default is three quarters of what it may use.
    pub max_memory: Option<usize>,
}

pub struct Server {
    shared: Arc<Shared>,
    /// The socket's file, which is removed when the server stops.
    socket_path: Option<PathBuf>,
}

/// What all connections share.
struct Shared {
    database: Database,
    password: String,
    tls: Option<Arc<rustls::ServerConfig>>,
    file_access: FileAccess,
    recorder: Option<Recorder>,
    watchdog: Watchdog,
    max_connections: usize,
    /// The statements that all connections have prepared.
    prepared_count: AtomicUsize,
    started: Instant,
    is_stopping: AtomicBool,
}

impl Server {
    /// Makes a server that does not listen yet. It fails if a file of the settings cannot be used.
    pub fn new(database: Database, settings: Settings) -> io::Result<Self> {
        let file_access = match &settings.files {
            Some(folder) => {
                let canonical = folder.read_dir().and_then(|_| folder.canonicalize());
                FileAccess::Within(canonical.map_err(|cause| about(folder, cause))?.into())
            }
            None => FileAccess::Nowhere,
        };
        let tls = settings
            .certificate
            .as_ref()
            .map(|(chain, key)| stream::tls_config(chain, key));
        let recorder = settings
            .record
            .as_deref()
            .map(|path| Recorder::open(path).map_err(|cause| about(path, cause)));
        let max_memory = settings
            .max_memory
            .unwrap_or((*USABLE_MEMORY / 4 * 3) as usize);
        let shared = Shared {
            database,
            password: settings.password.unwrap_or_default(),
            tls: tls.transpose()?,
            file_access,
            recorder: recorder.transpose()?,
            watchdog: Watchdog::new(max_memory),
            max_connections: settings.max_connections,
            prepared_count: AtomicUsize::new(0),
            started: Instant::now(),
            is_stopping: AtomicBool::new(false),
        };
        Ok(Self {
            shared: Arc::new(shared),
            socket_path: None,
        })
    }

    /// Starts to take connections on a TCP address, and returns the one that it got.
    pub fn listen_on_port(&mut self, address: SocketAddr) -> io::Result<SocketAddr> {
        let listener = TcpListener::bind(address)?;
        let bound = listener.local_addr()?;
        self.listen(listener.into())?;
        Ok(bound)
    }

    /// Starts to take connections on a Unix socket, which only this user may open.
    #[cfg(unix)]
    pub fn listen_on_socket(&mut self, path: &Path) -> io::Result<()> {
        use std::os::unix::fs::{FileTypeExt, PermissionsExt};
        use std::os::unix::net::UnixStream;

        // A server that was killed leaves its socket behind, and nothing answers there.
        let is_socket = path
            .symlink_metadata()
            .is_ok_and(|found| found.file_type().is_socket());
        if is_socket
            && UnixStream::connect(path)
                .is_err_and(|cause| cause.kind() == io::ErrorKind::ConnectionRefused)
        {
            std::fs::remove_file(path)?;
        }

        // Nobody can connect until the socket listens, and by then it has its permissions.
        let listener = Socket::new(socket2::Domain::UNIX, socket2::Type::STREAM, None)?;
        listener.bind(&SockAddr::unix(path)?)?;
        self.socket_path = Some(path.into());
        std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o600))?;
        self.listen(listener)
    }

    #[cfg(not(unix))]
    pub fn listen_on_socket(&mut self, _: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn listen(&self, listener: Socket) -> io::Result<()> {
        // From here on, the `sys` tables are about the clients, and not about what loaded the data.
        if self
            .shared
            .database
            .memory()
            .set_limit(self.shared.watchdog.max_memory / 2)
        {
            self.shared.database.clear_history();
        }
        listener.listen(limits::BACKLOG)?;
        let shared = Arc::downgrade(&self.shared);
        thread::Builder::new()
            .name("listener".into())
            .spawn(move || accept_all(&listener, &shared))?;
        Ok(())
    }

    /// Serves until `should_stop` is set, and then ends every connection, which rolls back what is open.
    pub fn run(self, should_stop: &AtomicBool) {
        let shared = &self.shared;
        while !should_stop.load(Ordering::Relaxed) {
            thread::sleep(TICK);
            let memory = shared.database.memory();
            shared.watchdog.tick(memory);

            // The allocator would keep what has been freed, and a full server would then stay full.
            if memory.is_process_full.load(Ordering::Relaxed) {
                shared.database.drop_kept_plans();
                mimalloc::collect(true);
            }
            if let Some(recorder) = &shared.recorder {
                recorder.flush();
            }
        }

        shared.is_stopping.store(true, Ordering::SeqCst);
        let began = Instant::now();
        while shared.watchdog.kill_all() > 0 && began.elapsed() < STOP_TIMEOUT {
            thread::sleep(TICK / 10);
        }
        if let Some(recorder) = &shared.recorder {
            recorder.flush();
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some(path) = &self.socket_path {
            // A file that is left does no harm, since the next server removes it.
            let _ = std::fs::remove_file(path);
        }
    }
}

/// Adds to an error the file that it is about.
fn about(path: &Path, cause: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("Cannot use '{}': {cause}", path.display()))
}

fn accept_all(listener: &Socket, shared: &Weak<Shared>) {
    loop {
        let accepted = listener.accept();
        let Some(shared) = shared
            .upgrade()
            .filter(|shared| !shared.is_stopping.load(Ordering::SeqCst))
        else {
            return;
        };

        // A failure is one client's, or a lack of files or threads that passes as others leave.
        if accepted
            .and_then(|(socket, address)| admit(socket, &address, shared))
            .is_err()
        {
            thread::sleep(TICK / 10);
        }
    }
}

/// Starts the thread of a new connection, unless there are too many.
fn admit(socket: Socket, address: &SockAddr, shared: Arc<Shared>) -> io::Result<()> {
    if shared.watchdog.connection_count() >= shared.max_connections {
        let refusal = error!(TooManyConnections, "Too many connections");
        return (&socket).write_all(&reply::lone_error_packet(&refusal));
    }
    let mut host = "localhost".to_owned();
    if let Some(address) = address.as_socket() {
        socket.set_tcp_nodelay(true)?;
        socket.set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE))?;
        host = address.to_string();
    }

    let socket = Arc::new(socket);
    let to_close = Arc::downgrade(&socket);
    let disconnect = Box::new(move || {
        if let Some(socket) = to_close.upgrade() {
            // It fails only if the client has gone already.
            let _ = socket.shutdown(std::net::Shutdown::Both);
        }
    });
    let session = shared
        .database
        .session_for(Client { host, disconnect }, shared.file_access.clone());
    let watch = shared.watchdog.watch(&session, socket.clone());

    let thread = thread::Builder::new().name(format!("connection {}", session.id()));
    thread.stack_size(STACK_BYTES).spawn(move || {
        // A panic has been printed by now. Unwinding has dropped the session, which frees its locks.
        let _ = catch_unwind(AssertUnwindSafe(|| {
            Connection::new(&shared, session, socket, &watch).serve()
        }));
    })?;
    Ok(())
}
