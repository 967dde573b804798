//! A minimal HTTP/1.1 client, because on two cores a full one would take much of the time being measured.

use std::time::{Duration, Instant};

use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
};

pub const CONNECTIONS: usize = 16;

pub struct Connection(BufReader<TcpStream>);

pub struct Response {
    pub status: u16,
    pub cookie: String,
    pub body: String,
}

/// `route` is a method and a path; `credential` is a header line, or empty.
pub fn request(route: &str, credential: &str, body: &str) -> String {
    let kind = if body.starts_with('{') { "json" } else { "x-www-form-urlencoded" };
    let accept = "accept: application/json, text/html\r\naccept-encoding: br";
    format!(
        "{route} HTTP/1.1\r\nhost: localhost\r\n{accept}\r\n{credential}content-type: application/{kind}\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    )
}

impl Connection {
    pub async fn open(port: u16) -> std::io::Result<Self> {
        let stream = TcpStream::connect(("127.0.0.1", port)).await?;
        stream.set_nodelay(true)?;
        Ok(Self(BufReader::with_capacity(1 << 16, stream)))
    }

    pub async fn write(&mut self, request: &str) {
        self.0.write_all(request.as_bytes()).await.unwrap();
    }

    async fn line(&mut self) -> String {
        let mut line = String::new();
        self.0.read_line(&mut line).await.unwrap();
        line.trim_end().to_owned()
    }

    async fn read(&mut self, length: usize, body: &mut Vec<u8>) {
        (&mut self.0).take(length as u64).read_to_end(body).await.unwrap();
    }

    pub async fn send(&mut self, request: &str) -> Response {
        self.write(request).await;
        let status = self.line().await[9..12].parse().unwrap();
        let (mut length, mut is_chunked, mut cookie, mut body) = (0, false, String::new(), Vec::new());
        while let Some((name, value)) = self.line().await.split_once(": ") {
            match name {
                "content-length" => length = value.parse().unwrap(),
                "transfer-encoding" => is_chunked = true,
                "set-cookie" => cookie = value.split(';').next().unwrap().to_owned(),
                _ => {}
            }
        }
        self.read(length, &mut body).await;
        while is_chunked {
            let length = usize::from_str_radix(&self.line().await, 16).unwrap();
            self.read(length, &mut body).await;
            self.line().await;
            is_chunked = length > 0;
        }
        Response { status, cookie, body: String::from_utf8(body).unwrap_or_default() }
    }
}

/// Requests a second. `make` gets the connection's number and a count that never repeats.
pub async fn rate(port: u16, connections: usize, seconds: f64, make: impl Fn(usize, usize) -> String) -> f64 {
    let (started, make) = (Instant::now(), &make);
    let drive = |number: usize| async move {
        let (mut connection, mut sent) = (Connection::open(port).await.unwrap(), 0);
        while started.elapsed() < Duration::from_secs_f64(seconds) {
            let request = make(number, sent * connections + number);
            let response = connection.send(&request).await;
            assert!(
                response.status < 400,
                "{}: {} {}",
                request.lines().next().unwrap(),
                response.status,
                response.body
            );
            sent += 1;
        }
        sent
    };
    let sent: usize = futures_util::future::join_all((0..connections).map(drive)).await.iter().sum();
    sent as f64 / started.elapsed().as_secs_f64()
}

/// The time of the first request, and the median of the next 101, in milliseconds.
pub async fn latency(port: u16, request: &str) -> (f64, f64) {
    let (mut connection, mut times) = (Connection::open(port).await.unwrap(), Vec::new());
    for _ in 0..102 {
        let started = Instant::now();
        assert!(connection.send(request).await.status < 400, "{request}");
        times.push(started.elapsed().as_secs_f64() * 1000.0);
    }
    (times.remove(0), median(times))
}

pub fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}
