//! A server on loopback that can also do what a library would not: hang up, or say nothing.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

pub struct Request {
    pub path: String,
    /// By lower-case name.
    pub headers: HashMap<String, String>,
    pub body: String,
    /// Which connection it came on.
    pub connection: usize,
}

pub enum Reply {
    Status(u16, String),
    HangUp,
    /// Nothing, until the client gives up.
    Silence,
}

fn read(stream: &mut BufReader<TcpStream>, connection: usize) -> Option<Request> {
    let mut head = stream
        .by_ref()
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty());
    let path = head.next()?.split(' ').nth(1)?.to_owned();
    let headers: HashMap<_, _> = head
        .filter_map(|line| {
            line.split_once(": ")
                .map(|(name, value)| (name.to_lowercase(), value.to_owned()))
        })
        .collect();
    let mut body = vec![
        0;
        headers
            .get("content-length")
            .map_or(0, |length| length.parse().unwrap())
    ];
    stream.read_exact(&mut body).ok()?;
    Some(Request {
        path,
        headers,
        body: String::from_utf8(body).unwrap(),
        connection,
    })
}

/// Returns the server's address. It runs until the tests end.
pub fn listen(handle: impl Fn(TcpStream, usize) + Send + Sync + 'static) -> String {
    let (listener, handle) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(handle));
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for (number, stream) in listener.incoming().flatten().enumerate() {
            let handle = handle.clone();
            std::thread::spawn(move || handle(stream, number));
        }
    });
    address
}

pub fn serve(answer: impl Fn(Request) -> Reply + Send + Sync + 'static) -> String {
    let address = listen(move |stream, connection| {
        let mut stream = BufReader::new(stream);
        while let Some(request) = read(&mut stream, connection) {
            match answer(request) {
                Reply::Status(status, body) => {
                    _ = stream.get_mut().write_all(
                        format!(
                            "HTTP/1.1 {status} X\r\nContent-Length: {}\r\n\r\n{body}",
                            body.len()
                        )
                        .as_bytes(),
                    )
                }
                Reply::HangUp => return,
                Reply::Silence => {}
            }
        }
    });
    format!("http://{address}")
}
