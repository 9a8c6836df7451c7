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

pub async fn serve(server: Server) -> Result<()> {
    let (input, output) = rmcp::transport::stdio();
    match server.serve((InterruptAtEnd(input), output)).await {
        Ok(service) => service.waiting().await.map(drop).map_err(Problem::internal),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(Problem::new(
            "protocol-error",
            format!("the client did not open an MCP connection: {error}"),
            "`testloop serve` is started by an MCP client. See `testloop --help` for the commands.",
        )),
    }
}

/// Stops the jobs as soon as the client has gone. rmcp would let open calls run on for 5 s.
struct InterruptAtEnd<R>(R);

impl<R: AsyncRead + Unpin> AsyncRead for InterruptAtEnd<R> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let room = buffer.remaining();
        let read = ready!(Pin::new(&mut self.0).poll_read(context, buffer));
        if room > 0 && buffer.remaining() == room {
            process::interrupt_all_jobs();
        }
        Poll::Ready(read)
    }
}
