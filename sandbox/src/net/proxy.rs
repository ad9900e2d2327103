//! The HTTP proxy through which commands reach allowed hosts: `CONNECT`, and plain requests.
//!
//! A connection serves one checked host. After the heads of the first request and its response,
//! bytes are only copied, unless `policy.http` has an entry for the host.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, copy_buf};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::sleep;
use url::{Position, Url};

use super::dial::{MAX_HEAD, Parent, dial, read_head};
use super::http::Session;
use super::splice::splice_all;
use super::{Egress, Route};
use crate::HostError;
use crate::denial::Denials;

const MAX_HEADERS: usize = 128;
/// Further connections wait in the listener's queue.
const MAX_CONNECTIONS: usize = 256;
const UPLOAD_BUFFER: usize = 64 << 10;
const ESTABLISHED: &[u8] = b"HTTP/1.1 200 Connection established\r\n\r\n";

/// Serves until dropped, which also ends every connection.
pub(crate) async fn serve(listener: &TcpListener, egress: &Arc<Egress>, denials: &Denials) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            accepted = listener.accept(), if connections.len() < MAX_CONNECTIONS => match accepted {
                Ok((client, _)) => drop(connections.spawn(relay(client, egress.clone(), denials.clone()))),
                Err(_) => sleep(Duration::from_millis(10)).await,
            },
            Some(_) = connections.join_next() => {}
        }
    }
}

async fn relay(mut client: TcpStream, egress: Arc<Egress>, denials: Denials) -> io::Result<()> {
    let (head, early) = read_head(&mut client).await?;
    let Some(request) = Request::parse(&head) else {
        let why = "this is a proxy: send CONNECT or a whole http:// URL";
        return refuse(client, "400 Bad Request", why).await;
    };
    client.set_nodelay(true)?;
    if let Some((rules, site)) = egress.rules_for(&request.url) {
        let session = Session::new(egress.clone(), rules.clone(), denials, site);
        if !request.is_tunnel() {
            return session.serve_one(client, [head, early].concat()).await;
        }
        client.write_all(ESTABLISHED).await?;
        return session.serve_tunnel(client, early).await;
    }
    let (mut server, allowance) = match open(&request, &egress, &mut client).await {
        Ok(opened) => opened,
        Err(HostError::Io(error)) => {
            return refuse(client, "502 Bad Gateway", &error.to_string()).await;
        }
        Err(HostError::Denied(denial)) => {
            denials.record(denial.clone());
            return refuse(client, "403 Forbidden", &denial.reason).await;
        }
    };
    server.set_nodelay(true)?;
    let (from_client, mut to_client) = client.split();
    let (from_server, mut to_server) = server.split();
    let upload = async {
        let rest = early.as_slice().chain(from_client).take(allowance);
        let mut body = BufReader::with_capacity(UPLOAD_BUFFER, rest);
        // A server that refuses a body may still have an answer on its way.
        if copy_buf(&mut body, &mut to_server).await.is_ok() && body.get_ref().limit() > 0 {
            let _ = to_server.shutdown().await;
        }
        Ok(())
    };
    let download = async {
        let mut response = BufReader::new(from_server);
        while !request.is_tunnel()
            && pass_head(&mut response, &mut to_client).await? == Head::Interim
        {}
        to_client.write_all(response.buffer()).await?;
        splice_all(response.get_ref().as_ref(), to_client.as_ref()).await?;
        to_client.shutdown().await
    };
    tokio::try_join!(upload, download).map(drop)
}

/// Connects to the host or the upstream proxy, and sends what must precede the client's own bytes.
/// Also returns how many of those may follow.
async fn open(
    request: &Request,
    egress: &Egress,
    client: &mut TcpStream,
) -> Result<(TcpStream, u64), HostError> {
    if let Route::Direct(addresses) = egress.route(&request.url).await? {
        let mut server = dial(addresses).await?;
        if request.is_tunnel() {
            client.write_all(ESTABLISHED).await?;
        } else {
            let target = &request.url[Position::BeforePath..Position::AfterQuery];
            server.write_all(&request.head(target, &[])).await?;
        }
        return Ok((server, u64::MAX));
    }
    if request.method.eq_ignore_ascii_case("TRACE") {
        return Err(io::Error::other("TRACE would echo the upstream proxy's password").into());
    }
    // The upstream proxy reaches any host, so it must never get a second request from the client.
    let allowance = if request.is_tunnel() { Some(u64::MAX) } else { request.body_length };
    let allowance = allowance
        .ok_or_else(|| io::Error::other("a plain request's body needs one Content-Length"))?;
    let mut parent = Parent::dial(egress, &request.url).await?;
    if request.is_tunnel() {
        let early = parent.tunnel(&request.authority()).await?;
        client.write_all(&[ESTABLISHED, &early].concat()).await?;
    } else {
        let path = &request.url[Position::BeforePath..Position::AfterQuery];
        let target = format!("http://{}{path}", request.authority());
        let head = request.head(&target, &parent.login_line());
        parent.stream.write_all(&head).await?;
    }
    Ok((parent.stream, allowance))
}

#[derive(PartialEq)]
enum Head {
    Interim,
    Final,
}

/// Passes on a response's head, and tells the client not to reuse the connection: its next request
/// may be for another host.
async fn pass_head(from: &mut BufReader<ReadHalf<'_>>, to: &mut WriteHalf<'_>) -> io::Result<Head> {
    let mut from = from.take(MAX_HEAD as u64);
    let mut head = Vec::new();
    let mut line = Vec::new();
    while !matches!(&line[..], b"\r\n" | b"\n") {
        let name = line.split(|byte| *byte == b':').next().unwrap_or_default().to_ascii_lowercase();
        if !matches!(&name[..], b"connection" | b"keep-alive" | b"proxy-connection") {
            head.extend(&line);
        }
        line.clear();
        if from.read_until(b'\n', &mut line).await? == 0 {
            return Err(io::Error::other("no whole HTTP head within 64 KB"));
        }
    }
    let kind = if head.get(9) == Some(&b'1') { Head::Interim } else { Head::Final };
    head.extend(if kind == Head::Final { "Connection: close\r\n\r\n" } else { "\r\n" }.as_bytes());
    to.write_all(&head).await.map(|()| kind)
}

async fn refuse(mut client: TcpStream, status: &str, reason: &str) -> io::Result<()> {
    let body = format!("rune: {reason}\n");
    let length = body.len();
    let head = format!(
        "HTTP/1.1 {status}\r\nContent-Type: text/plain\r\nContent-Length: {length}\r\nConnection: close"
    );
    client.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).await?;
    client.shutdown().await?;
    // Closing with a request body unread would reset the connection, and the answer with it.
    tokio::io::copy(&mut client, &mut tokio::io::sink()).await.map(drop)
}

struct Request {
    method: String,
    url: Url,
    minor_version: u8,
    /// The header lines that go on to the server.
    headers: Vec<u8>,
    body_length: Option<u64>,
}

impl Request {
    fn parse(head: &[u8]) -> Option<Self> {
        const REPLACED: [&str; 5] =
            ["connection", "host", "keep-alive", "proxy-authorization", "proxy-connection"];
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut parsed = httparse::Request::new(&mut headers);
        if parsed.parse(head).ok()? != httparse::Status::Complete(head.len()) {
            return None;
        }
        let method = parsed.method?.to_owned();
        let target = parsed.path?;
        let url = match method.as_str() {
            "CONNECT" => Url::parse(&format!("https://{target}")).ok()?,
            _ => Url::parse(target).ok().filter(|url| url.scheme() == "http")?,
        };
        let headers = parsed.headers.iter();
        let kept = headers.filter(|header| !REPLACED.contains(&&*header.name.to_ascii_lowercase()));
        let headers =
            kept.flat_map(|header| [header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
        let named = |name| {
            parsed.headers.iter().filter(move |header| header.name.eq_ignore_ascii_case(name))
        };
        let body_length = match named("content-length").collect::<Vec<_>>()[..] {
            _ if named("transfer-encoding").next().is_some() => None,
            [] => Some(0),
            [only] if only.value.iter().all(u8::is_ascii_digit) => {
                String::from_utf8_lossy(only.value).parse().ok()
            }
            _ => None,
        };
        Some(Self {
            method,
            url,
            minor_version: parsed.version?,
            headers: headers.collect(),
            body_length,
        })
    }

    fn is_tunnel(&self) -> bool {
        self.method == "CONNECT"
    }

    fn authority(&self) -> String {
        match (self.is_tunnel(), self.url.host_str(), self.url.port_or_known_default()) {
            (true, Some(host), Some(port)) => format!("{host}:{port}"),
            _ => self.url[Position::BeforeHost..Position::AfterPort].to_owned(),
        }
    }

    /// Built from what was checked, so the next hop can't read another host into it.
    fn head(&self, target: &str, login_line: &[u8]) -> Vec<u8> {
        let Self { method, minor_version, .. } = self;
        let start =
            format!("{method} {target} HTTP/1.{minor_version}\r\nHost: {}\r\n", self.authority());
        [start.as_bytes(), login_line, &self.headers, b"Connection: close\r\n\r\n"].concat()
    }
}
