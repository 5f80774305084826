//! The client for a caller on a plain thread.

use std::io::{self, ErrorKind, Read};
use std::sync::Arc;
use std::time::Duration;

use bytes::{Buf, Bytes};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::{Method, Request, Response, header};
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout_at};

use super::client::{AsyncClient, Error, Version, root_cause};
use super::tls;

const USER_AGENT: &str = concat!("spanwatch/", env!("CARGO_PKG_VERSION"));

/// A client for one server. Its clones share one thread, and may be used at the same time.
#[derive(Clone)]
pub struct Client {
    client: AsyncClient,
    driver: Arc<Driver>,
}

/// An answer's body, read as it arrives. Once the request's time is up, reading fails with
/// [`ErrorKind::TimedOut`].
pub struct Body {
    incoming: Incoming,
    unread: Bytes,
    deadline: Instant,
    driver: Arc<Driver>,
}

/// The thread that moves the connections' bytes. It ends when this is dropped.
struct Driver {
    runtime: Handle,
    _stop: oneshot::Sender<()>,
}

impl Client {
    /// `origin` is like `https://host:8000`.
    pub fn new(origin: &str, connect_time: Duration) -> io::Result<Client> {
        let client = AsyncClient::new(tls::config(origin)?, Version::Http1, Some(connect_time));
        Ok(Client { client, driver: Arc::new(Driver::start()?) })
    }

    /// `limit` is for everything, from connecting to the body's last byte.
    pub fn get(
        &self,
        url: &str,
        headers: &[(&str, &str)],
        limit: Duration,
    ) -> Result<Response<Body>, Error> {
        self.send(request(Method::GET, url, headers, Bytes::new())?, limit)
    }

    /// Like [`Client::get`]. The request is sent at most once.
    pub fn post(
        &self,
        url: &str,
        headers: &[(&str, &str)],
        body: &[u8],
        limit: Duration,
    ) -> Result<Response<Body>, Error> {
        self.send(request(Method::POST, url, headers, Bytes::copy_from_slice(body))?, limit)
    }

    /// Like [`Client::get`].
    pub fn delete(
        &self,
        url: &str,
        headers: &[(&str, &str)],
        limit: Duration,
    ) -> Result<Response<Body>, Error> {
        self.send(request(Method::DELETE, url, headers, Bytes::new())?, limit)
    }

    fn send(
        &self,
        request: Request<Full<Bytes>>,
        limit: Duration,
    ) -> Result<Response<Body>, Error> {
        let deadline = Instant::now() + limit;
        let answer = self.driver.wait(deadline, self.client.send(request));
        let response = answer.ok_or(Error::TimedOut(limit))??;
        let driver = self.driver.clone();
        Ok(response.map(|incoming| Body { incoming, unread: Bytes::new(), deadline, driver }))
    }
}

fn request(
    method: Method,
    url: &str,
    headers: &[(&str, &str)],
    body: Bytes,
) -> Result<Request<Full<Bytes>>, Error> {
    let mut request =
        Request::builder().method(method).uri(url).header(header::USER_AGENT, USER_AGENT);
    for (name, value) in headers {
        request = request.header(*name, *value);
    }
    Ok(request.body(Full::new(body))?)
}

impl Read for Body {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.unread.is_empty() {
            let next = self.driver.wait(self.deadline, self.incoming.frame());
            let Some(frame) = next.ok_or(ErrorKind::TimedOut)? else { return Ok(0) };
            let frame = frame.map_err(|error| io::Error::other(root_cause(&error)))?;
            // Trailers hold no data.
            self.unread = frame.into_data().unwrap_or_default();
        }
        let len = buffer.len().min(self.unread.len());
        self.unread.copy_to_slice(&mut buffer[..len]);
        Ok(len)
    }
}

impl Driver {
    fn start() -> io::Result<Driver> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let handle = runtime.handle().clone();
        let (stop, stopped) = oneshot::channel();
        std::thread::Builder::new().spawn(move || {
            runtime.block_on(stopped).ok();
            // A name lookup that hangs is not waited for.
            runtime.shutdown_background();
        })?;
        Ok(Driver { runtime: handle, _stop: stop })
    }

    /// None if the deadline comes first.
    fn wait<T>(&self, deadline: Instant, work: impl Future<Output = T>) -> Option<T> {
        // A timeout lets work through that is ready at once, as an endless body always may be.
        if Instant::now() >= deadline {
            return None;
        }
        self.runtime.block_on(async { timeout_at(deadline, work).await.ok() })
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::{TcpListener, TcpStream};
    use std::thread::JoinHandle;

    use super::*;

    const AMPLE: Duration = Duration::from_secs(60);

    /// A server that answers one request with these bytes. Its thread returns the connection, still
    /// open.
    fn serve(answer: &'static str) -> (Client, String, JoinHandle<TcpStream>) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let server = std::thread::spawn(move || {
            let (mut stream, _) = listener.accept().unwrap();
            BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
            stream.write_all(answer.as_bytes()).unwrap();
            stream
        });
        (Client::new(&url, AMPLE).unwrap(), url, server)
    }

    #[test]
    fn a_body_is_read_as_it_arrives_until_its_time_is_up() {
        let (client, url, server) =
            serve("HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n3\r\none\r\n");
        let mut body = client.get(&url, &[], AMPLE).unwrap().into_body();
        drop(client);
        let mut word = [0; 3];
        body.read_exact(&mut word).unwrap();
        assert_eq!(&word, b"one");
        let mut stream = server.join().unwrap();
        stream.write_all(b"3\r\ntwo\r\n").unwrap();
        body.read_exact(&mut word).unwrap();
        assert_eq!(&word, b"two");

        body.deadline = Instant::now() + Duration::from_millis(20);
        assert_eq!(body.read(&mut word).unwrap_err().kind(), ErrorKind::TimedOut);
    }

    #[test]
    fn a_body_that_is_cut_off_is_an_error() {
        let (client, url, server) = serve("HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\none");
        let mut body = client.get(&url, &[], AMPLE).unwrap().into_body();
        drop(server.join().unwrap());
        assert_eq!(body.read_to_end(&mut Vec::new()).unwrap_err().kind(), ErrorKind::Other);
    }

    #[test]
    fn a_redirect_is_an_answer() {
        let (client, url, _server) = serve("HTTP/1.1 307 Moved\r\nlocation: /other\r\n\r\n");
        assert_eq!(client.post(&url, &[], b"", AMPLE).unwrap().status(), 307);
    }

    #[test]
    fn failures_are_told_apart() {
        let (client, url, _server) = serve("no HTTP here\r\n\r\n");
        assert!(matches!(client.get(&url, &[("key", "a\nb")], AMPLE), Err(Error::Invalid(_))));
        assert!(matches!(client.get(&url, &[], AMPLE), Err(Error::Broken(_))));

        let socket = tokio::net::TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let vacant = format!("http://{}", socket.local_addr().unwrap());
        let hasty = Client::new(&vacant, Duration::from_secs(1)).unwrap();
        assert!(matches!(hasty.get(&vacant, &[], AMPLE), Err(Error::Connect(_))));

        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let silent = format!("http://{}", listener.local_addr().unwrap());
        let brief = Duration::from_millis(20);
        assert!(matches!(client.get(&silent, &[], brief), Err(Error::TimedOut(_))));
    }
}
