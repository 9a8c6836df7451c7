//! The stdio transport.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use tokio::io::{AsyncRead, ReadBuf};

use super::Server;
use crate::model::{Problem, Result};
use crate::process;

const LONGEST_MESSAGE: usize = 64 << 20;

pub async fn serve(server: Server) -> Result<()> {
    let (input, output) = rmcp::transport::stdio();
    match server
        .serve((
            Watched {
                input,
                line_bytes: 0,
            },
            output,
        ))
        .await
    {
        Ok(service) => service.waiting().await.map(drop).map_err(Problem::internal),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(Problem::new(
            "protocol-error",
            format!("the client did not open an MCP connection: {error}"),
            "`testloop serve` is started by an MCP client. See `testloop --help` for the commands.",
        )),
    }
}

/// Stops the jobs as soon as the client has gone: rmcp would let open calls run on for 5 s. It also
/// ends a connection whose message has no end.
struct Watched<R> {
    input: R,
    line_bytes: usize,
}

impl<R: AsyncRead + Unpin> AsyncRead for Watched<R> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let (room, before) = (buffer.remaining(), buffer.filled().len());
        let mut read = ready!(Pin::new(&mut self.input).poll_read(context, buffer));
        let new = &buffer.filled()[before..];
        self.line_bytes =
            memchr::memrchr(b'\n', new).map_or(self.line_bytes + new.len(), |at| new.len() - at);
        if self.line_bytes > LONGEST_MESSAGE {
            buffer.set_filled(before);
            read = Err(io::Error::other(format!(
                "a message is over {} MiB",
                LONGEST_MESSAGE >> 20
            )));
        }
        if room > 0 && buffer.remaining() == room {
            process::interrupt_all_jobs();
        }
        Poll::Ready(read)
    }
}
