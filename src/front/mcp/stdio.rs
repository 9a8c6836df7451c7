//! The stdio transport.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use tokio::io::{AsyncRead, ReadBuf};

use super::Server;
use crate::base::process;
use crate::base::types::{Problem, ProblemCode, Result};

const MAX_MESSAGE_MIB: usize = 64;
const MAX_MESSAGE_BYTES: usize = MAX_MESSAGE_MIB * 1024 * 1024;

pub async fn serve(server: Server) -> Result<()> {
    let (input, output) = rmcp::transport::stdio();
    let input = WatchedInput {
        input,
        line_bytes: 0,
    };
    match server.serve((input, output)).await {
        Ok(service) => service.waiting().await.map(drop).map_err(Problem::internal),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(Problem::new(
            ProblemCode::ProtocolError,
            format!("the client did not open an MCP connection: {error}"),
            "`testloop serve` is started by an MCP client. See `testloop --help` for the commands.",
        )),
    }
}

/// Stops the jobs as soon as the client has gone: rmcp would let open calls run on for 5 s. It also
/// ends a connection whose message has no end.
struct WatchedInput<R> {
    input: R,
    /// How much of the current message has been read.
    line_bytes: usize,
}

impl<R: AsyncRead + Unpin> AsyncRead for WatchedInput<R> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let room = buffer.remaining();
        let filled_before = buffer.filled().len();
        let mut read = ready!(Pin::new(&mut self.input).poll_read(context, buffer));
        let new = &buffer.filled()[filled_before..];
        self.line_bytes = match memchr::memrchr(b'\n', new) {
            Some(newline) => new.len() - newline,
            None => self.line_bytes + new.len(),
        };
        if self.line_bytes > MAX_MESSAGE_BYTES {
            buffer.set_filled(filled_before);
            read = Err(io::Error::other(format!(
                "a message is over {MAX_MESSAGE_MIB} MiB"
            )));
        }
        // A read that had room and brought nothing is the end of the input, or an error.
        if room > 0 && buffer.remaining() == room {
            process::interrupt_all_jobs();
        }
        Poll::Ready(read)
    }
}
