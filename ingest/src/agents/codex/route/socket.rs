//! The connection to Codex's daemon: JSON in WebSocket frames, on a Unix socket.

use std::io::{self, ErrorKind};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use serde_json::Value;
use tungstenite::protocol::WebSocketConfig;
use tungstenite::{Message, Utf8Bytes, WebSocket};

const TIMEOUT: Duration = Duration::from_secs(5);
/// How long [`Socket::receive`] waits, and so how long an answer can lie unsent.
const TICK: Duration = Duration::from_millis(50);

pub struct Socket(WebSocket<UnixStream>);

impl Socket {
    pub fn connect(path: &Path) -> io::Result<Socket> {
        // The path is a link, to one that is short enough for a socket.
        let stream = UnixStream::connect(path.canonicalize()?)?;
        stream.set_read_timeout(Some(TIMEOUT))?;
        stream.set_write_timeout(Some(TIMEOUT))?;
        // A thread's whole history comes in one frame. With any limit, a long one would end each
        // connection in turn.
        let config = WebSocketConfig::default().max_frame_size(None).max_message_size(None);
        let connected =
            tungstenite::client::client_with_config("ws://localhost/", stream, Some(config));
        let (socket, _) = connected.map_err(io::Error::other)?;
        socket.get_ref().set_read_timeout(Some(TICK))?;
        Ok(Socket(socket))
    }

    /// Waits a moment for one message.
    pub fn receive(&mut self) -> io::Result<Option<Utf8Bytes>> {
        match self.0.read() {
            Ok(Message::Text(text)) => Ok(Some(text)),
            Ok(_) => Ok(None),
            Err(tungstenite::Error::Io(error)) => match error.kind() {
                ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted => Ok(None),
                _ => Err(error),
            },
            Err(error) => Err(io::Error::other(error)),
        }
    }

    pub fn send(&mut self, message: &Value) -> io::Result<()> {
        self.0.send(Message::text(message.to_string())).map_err(io::Error::other)
    }
}
