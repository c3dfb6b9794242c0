//! The WebSocket itself: TCP, TLS, the upgrade, and whole frames.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::time::Duration;

use tungstenite::protocol::WebSocketConfig;
use tungstenite::{HandshakeError, Message, WebSocket};

use super::address::{self, Address, Scheme};
use super::frame::{self, Frame};
use super::{Endpoint, GatewayError, tls};

/// How long each step of connecting may take.
pub(super) const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// The gateway's own limit is 25 MiB.
const FRAME_LIMIT_MIB: usize = 32;
const READ_BUFFER: usize = 16 << 10;

pub(super) trait Transport: Read + Write + Send {}

impl<T: Read + Write + Send> Transport for T {}

/// A byte stream to the gateway.
pub(super) struct Stream {
    pub(super) address: Address,
    pub(super) transport: Box<dyn Transport>,
    /// The socket under the transport.
    tcp: TcpStream,
}

impl Stream {
    pub(super) fn open(endpoint: &Endpoint) -> Result<Stream, GatewayError> {
        match (Stream::to(&endpoint.address, endpoint), &endpoint.fallback) {
            (Err(GatewayError::NotListening), Some(fallback)) => Stream::to(fallback, endpoint),
            (opened, _) => opened,
        }
    }

    fn to(address: &Address, endpoint: &Endpoint) -> Result<Stream, GatewayError> {
        if address.is_public_cleartext(endpoint.private_names) {
            return Err(GatewayError::PublicCleartext);
        }
        let tcp = connect_to_any(&resolve(address)?)?;
        tcp.set_nodelay(true)?;
        tcp.set_read_timeout(Some(CONNECT_TIMEOUT))?;
        tcp.set_write_timeout(Some(CONNECT_TIMEOUT))?;
        let transport: Box<dyn Transport> = match address.scheme {
            Scheme::Cleartext => Box::new(tcp.try_clone()?),
            Scheme::Tls => {
                let client = tls::trust(endpoint.certificate.as_ref())
                    .client(&address.host)
                    .map_err(|error| GatewayError::Certificate(error.to_string()))?;
                Box::new(rustls::StreamOwned::new(client, tcp.try_clone()?))
            }
        };
        Ok(Stream {
            address: address.clone(),
            transport,
            tcp,
        })
    }
}

/// The host's addresses, but for those that a secret must not travel to.
fn resolve(address: &Address) -> Result<Vec<SocketAddr>, GatewayError> {
    let found = (address.host.as_str(), address.port).to_socket_addrs()?;
    let is_safe = |to: &SocketAddr| address.scheme == Scheme::Tls || address::is_private(to.ip());
    let safe: Vec<SocketAddr> = found.filter(is_safe).collect();
    if safe.is_empty() {
        return Err(GatewayError::PublicCleartext);
    }
    Ok(safe)
}

fn connect_to_any(addresses: &[SocketAddr]) -> Result<TcpStream, GatewayError> {
    let mut last_error = GatewayError::NotListening;
    for address in addresses {
        match TcpStream::connect_timeout(address, CONNECT_TIMEOUT) {
            Ok(tcp) => return Ok(tcp),
            Err(error) => last_error = error.into(),
        }
    }
    Err(last_error)
}

/// What one read of the socket brought.
pub(super) enum Incoming {
    Frame(Frame),
    /// A ping or a pong. The next read or flush answers a ping.
    SignOfLife,
    /// The read would block, or has timed out.
    Nothing,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Flushed {
    All,
    /// The rest must wait until the socket takes more.
    Part,
}

pub(super) struct Socket {
    pub(super) address: Address,
    pub(super) tcp: TcpStream,
    websocket: WebSocket<Box<dyn Transport>>,
}

impl Socket {
    pub(super) fn open(endpoint: &Endpoint) -> Result<Socket, GatewayError> {
        let stream = Stream::open(endpoint)?;
        let config = WebSocketConfig::default()
            .read_buffer_size(READ_BUFFER)
            .max_frame_size(Some(FRAME_LIMIT_MIB << 20))
            .max_message_size(Some(FRAME_LIMIT_MIB << 20));
        let url = stream.address.url();
        match tungstenite::client::client_with_config(url, stream.transport, Some(config)) {
            Ok((websocket, _response)) => Ok(Socket {
                address: stream.address,
                tcp: stream.tcp,
                websocket,
            }),
            Err(HandshakeError::Interrupted(_)) => Err(GatewayError::Silent(CONNECT_TIMEOUT)),
            Err(HandshakeError::Failure(error)) => Err(error.into()),
        }
    }

    pub(super) fn read(&mut self) -> Result<Incoming, GatewayError> {
        match self.websocket.read() {
            Ok(Message::Text(text)) => frame::parse(text.as_bytes()).map(Incoming::Frame),
            Ok(Message::Binary(_)) => Err(GatewayError::Malformed("a binary frame".to_owned())),
            Ok(Message::Close(_)) => Err(GatewayError::Closed),
            Ok(_) => Ok(Incoming::SignOfLife),
            Err(error) if must_wait(&error) => Ok(Incoming::Nothing),
            Err(error) => Err(error.into()),
        }
    }

    /// Queues a frame for the next [`flush`](Self::flush).
    pub(super) fn queue(&mut self, text: String) -> Result<(), GatewayError> {
        match self.websocket.write(Message::text(text)) {
            Err(error) if !must_wait(&error) => Err(error.into()),
            _ => Ok(()),
        }
    }

    pub(super) fn flush(&mut self) -> Result<Flushed, GatewayError> {
        match self.websocket.flush() {
            Ok(()) => Ok(Flushed::All),
            Err(error) if must_wait(&error) => Ok(Flushed::Part),
            Err(error) => Err(error.into()),
        }
    }

    /// Says goodbye if the gateway still listens, so that it logs no fault.
    pub(super) fn close(mut self) {
        self.websocket.close(None).ok();
    }
}

fn must_wait(error: &tungstenite::Error) -> bool {
    let tungstenite::Error::Io(error) = error else {
        return false;
    };
    matches!(
        error.kind(),
        io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted
    )
}

impl From<io::Error> for GatewayError {
    fn from(error: io::Error) -> GatewayError {
        use io::ErrorKind::*;
        let tls_error = error.get_ref().and_then(|inner| inner.downcast_ref());
        if let Some(rustls::Error::InvalidCertificate(cause)) = tls_error {
            return GatewayError::Certificate(cause.to_string());
        }
        match error.kind() {
            ConnectionRefused => GatewayError::NotListening,
            ConnectionReset | ConnectionAborted | BrokenPipe | UnexpectedEof => {
                GatewayError::Closed
            }
            WouldBlock | TimedOut => GatewayError::Silent(CONNECT_TIMEOUT),
            _ => GatewayError::Unreachable(error.to_string()),
        }
    }
}

impl From<tungstenite::Error> for GatewayError {
    fn from(error: tungstenite::Error) -> GatewayError {
        use tungstenite::Error;
        use tungstenite::error::ProtocolError::{
            HandshakeIncomplete, ResetWithoutClosingHandshake,
        };
        match error {
            Error::Io(error) => error.into(),
            Error::ConnectionClosed
            | Error::AlreadyClosed
            | Error::Protocol(ResetWithoutClosingHandshake | HandshakeIncomplete) => {
                GatewayError::Closed
            }
            Error::Capacity(_) => GatewayError::TooLarge {
                limit_mib: FRAME_LIMIT_MIB,
            },
            // A gateway that is starting answers 503, and a proxy without its gateway 502.
            Error::Http(response) if response.status().is_server_error() => {
                GatewayError::Unreachable(format!("HTTP {}", response.status().as_u16()))
            }
            Error::Http(response) => GatewayError::NotWebSocket(response.status().as_u16()),
            Error::Protocol(error) => GatewayError::Malformed(error.to_string()),
            _ => GatewayError::Malformed("not a WebSocket frame".to_owned()),
        }
    }
}
