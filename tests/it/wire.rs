//! Both ends of OTLP on loopback: request bodies, a client, a mock back end, and `spanwatch record`
//! between them.

use std::convert::Infallible;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::HeaderMap;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioIo};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::sandbox::Sandbox;
use crate::terminal::eventually;

pub const JSON: (&str, &str) = ("content-type", "application/json");
pub const PROTOBUF: (&str, &str) = ("content-type", "application/x-protobuf");
pub const GRPC: (&str, &str) = ("content-type", "application/grpc");
pub const GRPC_TRACES: &str = "/opentelemetry.proto.collector.trace.v1.TraceService/Export";

const START: u64 = 1_700_000_000_000_000_000;

/// A request or an answer. Trailers are among its headers.
#[derive(Clone, Debug, Default)]
pub struct Message {
    pub status: u16,
    pub path: String,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Message {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }
}

/// A length-delimited protobuf field.
pub fn field(number: u8, value: &[u8]) -> Vec<u8> {
    let mut bytes = vec![number << 3 | 2];
    let mut len = value.len();
    while len > 127 {
        bytes.push(len as u8 | 128);
        len >>= 7;
    }
    [&bytes, &[len as u8][..], value].concat()
}

fn call_attributes(number: u8) -> [(&'static str, String); 3] {
    [
        ("session.id", "wire".into()),
        ("tool_name", format!("Tool{number}")),
        ("tool_use_id", format!("call{number}")),
    ]
}

/// A tool call's span, which a summary lists as `Tool<number>`.
pub fn span(number: u8) -> Vec<u8> {
    let attribute = |(key, value): (&str, String)| {
        field(9, &[field(1, key.as_bytes()), field(2, &field(1, value.as_bytes()))].concat())
    };
    let time = |number: u8, nanos: u64| [&[number << 3 | 1][..], &nanos.to_le_bytes()].concat();
    let ids = [field(1, &[1; 16]), field(2, &[number; 8]), field(5, b"claude_code.tool")];
    let times = [time(7, START + u64::from(number)), time(8, START + 1000)];
    [ids.concat(), times.concat(), call_attributes(number).map(attribute).concat()].concat()
}

pub fn protobuf(records: &[Vec<u8>]) -> Vec<u8> {
    let records: Vec<u8> = records.iter().flat_map(|record| field(2, record)).collect();
    field(1, &field(2, &records))
}

pub fn json_request(number: u8) -> Vec<u8> {
    let attributes = call_attributes(number)
        .map(|(key, value)| json!({"key": key, "value": {"stringValue": value}}));
    let span = json!({
        "traceId": "01".repeat(16), "spanId": format!("{number:02x}").repeat(8),
        "name": "claude_code.tool", "attributes": attributes,
        "startTimeUnixNano": START + u64::from(number), "endTimeUnixNano": START + 1000,
    });
    json!({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}).to_string().into_bytes()
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut compressed = Vec::new();
    flate2::read::GzEncoder::new(bytes, flate2::Compression::default())
        .read_to_end(&mut compressed)
        .unwrap();
    compressed
}

pub fn zstd(bytes: &[u8]) -> Vec<u8> {
    ruzstd::encoding::compress_to_vec(bytes, ruzstd::encoding::CompressionLevel::Fastest)
}

pub fn grpc_frame(compressed: bool, message: &[u8]) -> Vec<u8> {
    [&[compressed.into()][..], &(message.len() as u32).to_be_bytes(), message].concat()
}

fn runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap()
}

/// Over HTTP/2 if the content type is gRPC's.
pub fn post(to: SocketAddr, path: &str, headers: &[(&str, &str)], body: &[u8]) -> Message {
    let mut request = hyper::Request::post(format!("http://{to}{path}"));
    for (name, value) in headers {
        request = request.header(*name, *value);
    }
    runtime().block_on(async {
        // As gRPC's own clients do. Otherwise each request waits 40 ms for a delayed
        // acknowledgement.
        let mut connector = HttpConnector::new();
        connector.set_nodelay(true);
        let client = Client::builder(TokioExecutor::new())
            .http2_only(headers.contains(&GRPC))
            .build(connector);
        let answer = client
            .request(request.body(Full::new(Bytes::copy_from_slice(body))).unwrap())
            .await
            .unwrap();
        let (mut head, body) = answer.into_parts();
        let body = body.collect().await.unwrap();
        head.headers.extend(body.trailers().cloned().unwrap_or_default());
        Message {
            status: head.status.as_u16(),
            path: path.into(),
            headers: head.headers,
            body: body.to_bytes().into(),
        }
    })
}

/// Opens a connection and sends these bytes, which need not be a whole request.
pub fn send_raw(to: SocketAddr, bytes: &[u8]) -> TcpStream {
    let mut stream = TcpStream::connect(to).unwrap();
    stream.set_read_timeout(Some(std::time::Duration::from_secs(30))).unwrap();
    stream.write_all(bytes).unwrap();
    stream
}

/// Empty if the connection is closed without an answer.
pub fn status_line(stream: &TcpStream) -> String {
    let mut line = String::new();
    match BufReader::new(stream).read_line(&mut line) {
        Err(error) if error.kind() != std::io::ErrorKind::ConnectionReset => {
            panic!("no answer: {error}")
        }
        _ => line.trim_end().to_owned(),
    }
}

/// A loopback address on which nothing listens, and which nobody else can take while this lives.
pub struct Vacant {
    pub address: SocketAddr,
    _bound: tokio::net::TcpSocket,
}

impl Vacant {
    pub fn new() -> Vacant {
        let socket = tokio::net::TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        Vacant { address: socket.local_addr().unwrap(), _bound: socket }
    }
}

/// A collector that keeps what it is sent.
pub struct Backend {
    pub address: SocketAddr,
    received: Arc<Mutex<Vec<Message>>>,
}

impl Backend {
    pub fn accepting() -> Backend {
        Backend::answering(|_| (200, vec![("grpc-status", "0".into())]))
    }

    /// `answer` gives a status and headers, from the number of requests that came before.
    pub fn answering(
        answer: impl Fn(usize) -> (u16, Vec<(&'static str, String)>) + Send + Sync + 'static,
    ) -> Backend {
        Backend::answering_with_body(Vec::new(), answer)
    }

    pub fn answering_with_body(
        answer_body: Vec<u8>,
        answer: impl Fn(usize) -> (u16, Vec<(&'static str, String)>) + Send + Sync + 'static,
    ) -> Backend {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let backend = Backend { address: listener.local_addr().unwrap(), received: Arc::default() };
        let (received, answer) = (backend.received.clone(), Arc::new(answer));
        let service =
            hyper::service::service_fn(move |request: hyper::Request<hyper::body::Incoming>| {
                let (received, answer) = (received.clone(), answer.clone());
                let answer_body = Bytes::from(answer_body.clone());
                async move {
                    let (head, body) = request.into_parts();
                    let body = body.collect().await.unwrap().to_bytes().into();
                    let mut received = received.lock().unwrap();
                    let (status, headers) = answer(received.len());
                    let path = head.uri.path_and_query().unwrap().to_string();
                    received.push(Message { status, path, headers: head.headers, body });
                    let mut response = hyper::Response::builder().status(status);
                    for (name, value) in headers {
                        response = response.header(name, value);
                    }
                    Ok::<_, Infallible>(response.body(Full::new(answer_body)).unwrap())
                }
            });
        std::thread::spawn(move || {
            runtime().block_on(async {
                let listener = tokio::net::TcpListener::from_std(listener).unwrap();
                while let Ok((stream, _)) = listener.accept().await {
                    let server = hyper_util::server::conn::auto::Builder::new(TokioExecutor::new());
                    tokio::spawn(
                        server.serve_connection(TokioIo::new(stream), service.clone()).into_owned(),
                    );
                }
            })
        });
        backend
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn received(&self) -> Vec<Message> {
        self.received.lock().unwrap().clone()
    }

    pub fn wait_for(&self, count: usize) -> Vec<Message> {
        eventually(
            || format!("{count} requests"),
            || Some(self.received()).filter(|received| received.len() >= count),
        )
    }
}

/// `spanwatch record` on a free port.
pub struct Recorder {
    pub sandbox: Sandbox,
    pub address: SocketAddr,
    child: Child,
}

impl Recorder {
    pub fn start() -> Recorder {
        Recorder::start_with(Sandbox::new(), "127.0.0.1:0", &[], &[])
    }

    pub fn start_with(
        sandbox: Sandbox,
        listen: &str,
        args: &[&str],
        variables: &[(&str, &str)],
    ) -> Recorder {
        let log = sandbox.home().join("stderr");
        let mut command = sandbox.command(["record", "run.spanwatch", "--listen", listen]);
        command.args(args).envs(variables.iter().copied());
        let child = command
            .stdout(Stdio::null())
            .stderr(std::fs::File::create(log).unwrap())
            .spawn()
            .unwrap();
        let mut recorder = Recorder { sandbox, address: ([127, 0, 0, 1], 0).into(), child };
        let said = recorder.wait_for("Ctrl-C stops");
        recorder.address =
            said.split_once(" from ").unwrap().1.split_once(' ').unwrap().0.parse().unwrap();
        recorder
    }

    pub fn file(&self) -> PathBuf {
        self.sandbox.home().join("run.spanwatch")
    }

    pub fn said(&self) -> String {
        std::fs::read_to_string(self.sandbox.home().join("stderr")).unwrap()
    }

    pub fn wait_for(&self, text: &str) -> String {
        eventually(
            || format!("{text:?} in:\n{}", self.said()),
            || Some(self.said()).filter(|said| said.contains(text)),
        )
    }

    /// Returns the exit code.
    pub fn stop(&mut self, signal: Signal) -> Option<i32> {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
        self.child.wait().unwrap().code()
    }

    /// The names of the tool calls in the recording.
    pub fn calls(&self) -> Vec<String> {
        let summary = self.sandbox.summary(&[self.file()]);
        let sessions = summary["sessions"].as_array().unwrap();
        let calls = sessions.iter().flat_map(|session| session["tool_calls"].as_array().unwrap());
        calls.map(|call| call["name"].as_str().unwrap().to_owned()).collect()
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}
