//! The command line: a command for each tool, and `serve` and `demo`.

mod demo;
mod tool_commands;

use std::io::Write;
use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::catalogue::{self, Offer, Toolset};
use crate::jobs::queue;
use crate::mcp::{self, HttpOptions, Server};
use crate::model::{Problem, Result};
use crate::report::{self, Exit};
use crate::setup::hook;
use crate::workspace::{Workspace, replace_file};

/// Refusals that mean the command line was wrong.
const USAGE_CODES: &[&str] = &[
    "ambiguous-case",
    "bad-argument",
    "path-outside-root",
    "unknown-case",
    "unknown-bundle",
    "unknown-run",
    "unknown-scenario",
    "unknown-suite",
];

#[derive(Parser)]
#[command(
    version,
    about,
    arg_required_else_help = true,
    subcommand_required = true
)]
#[command(after_help = "Exit codes: 0 green, 1 red, 2 wrong usage, 3 error, 4 needs review.")]
struct Cli {
    /// The project's folder. Default: the git top level of the working directory, else that directory
    #[arg(long, global = true, value_name = "DIR", display_order = 100)]
    root: Option<PathBuf>,
    #[command(subcommand)]
    command: Option<OwnCommand>,
}

#[derive(Subcommand)]
enum OwnCommand {
    /// Serve MCP, on stdio or HTTP
    Serve {
        /// Speak streamable HTTP at /mcp on this address, such as 127.0.0.1:7410
        #[arg(long, value_name = "ADDR", value_parser = parse_address)]
        http: Option<SocketAddr>,
        /// Ask for no bearer token (loopback only)
        #[arg(long, requires = "http")]
        no_auth: bool,
        /// A further name by which clients reach this server
        #[arg(long, requires = "http", value_name = "HOST")]
        allow_host: Vec<String>,
        /// Offer only these groups of tools
        #[arg(long, value_delimiter = ',')]
        toolsets: Vec<Toolset>,
        /// Run this many jobs at once
        #[arg(long, value_name = "N", default_value_t = queue::DEFAULT_RUNNING, value_parser = clap::value_parser!(u16).range(1..))]
        max_jobs: u16,
        /// Let this many more wait, and refuse the rest
        #[arg(long, value_name = "N", default_value_t = queue::DEFAULT_WAITING)]
        max_queued: u16,
    },
    /// Show testloop at work on a bundled example, through a real MCP client
    Demo,
    /// Answer a Claude Code hook, whose JSON is on stdin
    Hook,
    /// Print a script that completes commands in a shell
    Completions { shell: clap_complete::Shell },
    /// Write the JSON Schemas, and the reference page that is made from them
    #[command(hide = true)]
    Schemas { folder: PathBuf, reference: PathBuf },
}

pub fn main() -> ExitCode {
    // These two start often, and do not need every tool's schema.
    let is_urgent = std::env::args_os()
        .nth(1)
        .is_some_and(|it| it == "serve" || it == "hook");
    let matches = if is_urgent {
        Cli::command()
    } else {
        tool_commands::add_to(Cli::command())
    }
    .get_matches();
    let exit = run(&matches).unwrap_or_else(|problem| {
        eprintln!("{}", report::refusal(&problem));
        if USAGE_CODES.contains(&problem.code.as_str()) {
            Exit::Usage
        } else {
            Exit::Undecided
        }
    });
    ExitCode::from(exit as u8)
}

fn run(matches: &ArgMatches) -> Result<Exit> {
    let workspace = || Workspace::locate(matches.get_one::<PathBuf>("root").map(PathBuf::as_path));
    if !matches
        .subcommand_name()
        .is_some_and(OwnCommand::has_subcommand)
    {
        return tool_commands::run(&workspace()?, matches);
    }
    match OwnCommand::from_arg_matches(matches).map_err(Problem::internal)? {
        OwnCommand::Serve {
            http,
            no_auth,
            allow_host,
            toolsets,
            max_jobs,
            max_queued,
        } => {
            queue::set_limits(max_jobs, max_queued);
            let mut tools = catalogue::tools();
            tools.retain(|tool| match tool.offer {
                Offer::Always => true,
                Offer::CliOnly => false,
                Offer::In(toolset) => toolsets.is_empty() || toolsets.contains(&toolset),
            });
            let http = http.map(|address| HttpOptions {
                address,
                no_auth,
                allowed_hosts: allow_host,
            });
            mcp::serve(Server::new(workspace()?, tools), http)?;
        }
        OwnCommand::Demo => demo::run()?,
        OwnCommand::Hook => {
            answer_hook(matches.get_one("root")).unwrap_or_else(|problem| eprintln!("{problem}"))
        }
        OwnCommand::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(
                shell,
                &mut tool_commands::add_to(Cli::command()),
                "testloop",
                &mut script,
            );
            print(String::from_utf8_lossy(&script));
        }
        OwnCommand::Schemas { folder, reference } => {
            catalogue::write_schemas(&folder)?;
            replace_file(&reference, catalogue::reference().as_bytes())?;
        }
    }
    Ok(Exit::Success)
}

/// A hook that breaks must not hold the agent up, so its error is only printed.
fn answer_hook(root: Option<&PathBuf>) -> Result<()> {
    let input: hook::Input = serde_json::from_reader(std::io::stdin().lock()).map_err(|error| {
        Problem::new(
            "bad-argument",
            format!("stdin is not a hook's JSON: {error}"),
            "Claude Code calls this command itself.",
        )
    })?;
    // The agent's shell may have left the folder in which its server was started.
    let launched_in = std::env::var_os("CLAUDE_PROJECT_DIR")
        .map(PathBuf::from)
        .or(input.cwd.clone());
    let workspace = match (root, launched_in) {
        (None, Some(folder)) => Workspace::around(&folder)?,
        (root, _) => Workspace::locate(root.map(PathBuf::as_path))?,
    };
    hook::answer(&workspace, &input).map(|answer| answer.into_iter().for_each(print))
}

fn parse_address(text: &str) -> Result<SocketAddr, &'static str> {
    let address = text
        .to_socket_addrs()
        .ok()
        .and_then(|mut addresses| addresses.next());
    address.ok_or("give a host and a port, such as 127.0.0.1:7410")
}

/// Prints a line. A reader that has gone, such as `head`, is no error.
fn print(text: impl std::fmt::Display) {
    let _ = writeln!(std::io::stdout(), "{text}");
}
