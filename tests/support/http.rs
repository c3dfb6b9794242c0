//! A server on loopback that can also do what a library would not: hang up, or say nothing.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

pub struct Request {
    pub method: String,
    pub path: String,
    /// By lower-case name.
    pub headers: HashMap<String, String>,
    pub body: String,
    /// Which connection it came on.
    pub connection: usize,
}

pub enum Reply {
    Status(u16, String),
    /// As `Status`, with lines for the head that each end in CRLF.
    WithHeaders(u16, String, String),
    HangUp,
    /// Nothing, until the client gives up.
    Silence,
}

/// Returns `None` when the client has closed the connection.
fn read_request(stream: &mut impl BufRead, connection: usize) -> Option<Request> {
    let lines = stream.by_ref().lines().map_while(Result::ok);
    let mut head = lines.take_while(|line| !line.is_empty());
    let request_line = head.next()?;
    let mut words = request_line.split(' ');
    let method = words.next()?.to_owned();
    let path = words.next()?.to_owned();
    let mut headers = HashMap::new();
    for line in head {
        if let Some((name, value)) = line.split_once(": ") {
            headers.insert(name.to_lowercase(), value.to_owned());
        }
    }
    let length = match headers.get("content-length") {
        Some(length) => length.parse().unwrap(),
        None => 0,
    };
    let mut body = vec![0; length];
    stream.read_exact(&mut body).ok()?;
    Some(Request {
        method,
        path,
        headers,
        body: String::from_utf8(body).unwrap(),
        connection,
    })
}

/// Hands each connection and its number to `handle`, on a thread of its own, until the tests end.
/// Returns the server's address.
pub fn listen(handle: impl Fn(TcpStream, usize) + Send + Sync + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let handle = Arc::new(handle);
    std::thread::spawn(move || {
        for (number, stream) in listener.incoming().flatten().enumerate() {
            let handle = handle.clone();
            std::thread::spawn(move || handle(stream, number));
        }
    });
    address
}

/// Answers HTTP requests until the tests end. Returns the server's URL.
pub fn serve(answer: impl Fn(Request) -> Reply + Send + Sync + 'static) -> String {
    let address = listen(move |stream, connection| converse(stream, connection, &answer));
    format!("http://{address}")
}

/// Answers the requests that come on one connection.
pub fn converse(stream: impl Read + Write, connection: usize, answer: impl Fn(Request) -> Reply) {
    let mut stream = BufReader::new(stream);
    while let Some(request) = read_request(&mut stream, connection) {
        let (status, headers, body) = match answer(request) {
            Reply::Status(status, body) => (status, String::new(), body),
            Reply::WithHeaders(status, headers, body) => (status, headers, body),
            Reply::HangUp => return,
            Reply::Silence => continue,
        };
        let length = body.len();
        let response =
            format!("HTTP/1.1 {status} X\r\n{headers}Content-Length: {length}\r\n\r\n{body}");
        // The test may have killed the client meanwhile.
        stream.get_mut().write_all(response.as_bytes()).ok();
    }
}
