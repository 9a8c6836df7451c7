use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use serde_json::Value;

use super::waiting::EVENT_TIMEOUT;

#[derive(Clone)]
pub struct Request {
    /// The request line and the headers, in lower case.
    pub head: String,
    pub body: Value,
}

/// A server on loopback that answers with a status (and any further headers) and a JSON body.
pub struct Mock {
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Mock {
    /// `answer` gets each request, and how many came before it.
    pub fn new(answer: impl Fn(&Request, usize) -> (&'static str, Value) + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mock = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            requests: Arc::default(),
        };
        let requests = mock.requests.clone();
        std::thread::spawn(move || {
            for (count, stream) in listener.incoming().flatten().enumerate() {
                stream.set_read_timeout(Some(EVENT_TIMEOUT)).unwrap();
                stream.set_write_timeout(Some(EVENT_TIMEOUT)).unwrap();
                let mut reader = BufReader::new(&stream);
                let mut head = String::new();
                while reader.read_line(&mut head).unwrap() > 2 {}
                let head = head.to_lowercase();
                let length = head
                    .lines()
                    .find_map(|line| line.strip_prefix("content-length: "));
                let body =
                    serde_json::from_reader(reader.take(length.unwrap().parse().unwrap())).unwrap();
                let request = Request { head, body };
                requests.lock().unwrap().push(request.clone());
                let (status, body) = answer(&request, count);
                let headers = "content-type: application/json\r\nconnection: close";
                let _ = write!(&stream, "HTTP/1.1 {status}\r\n{headers}\r\n\r\n{body}");
            }
        });
        mock
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}
