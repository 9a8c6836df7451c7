//! The command line: a command for each tool, and `serve` and `demo`.

mod demo;
mod output;
mod subcommands;
mod terminal;
mod tool_commands;
mod watch;

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{ArgMatches, Args, CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::base::types::{Problem, ProblemCode, Result, text};
use crate::base::workspace::{Workspace, replace_file};
use crate::engine::jobs::queue;
use crate::engine::tool::{Availability, Exit, Toolset};
use crate::front::mcp::{self, HttpOptions, Server};
use crate::front::setup::Client;
use crate::front::{catalogue, hooks};
use output::print;

/// Refusals that mean the command line was wrong.
const USAGE_CODES: &[ProblemCode] = &[
    ProblemCode::AmbiguousCase,
    ProblemCode::BadArgument,
    ProblemCode::PathOutsideRoot,
    ProblemCode::UnknownCase,
    ProblemCode::UnknownBundle,
    ProblemCode::UnknownRun,
    ProblemCode::UnknownScenario,
    ProblemCode::UnknownSuite,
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
    Serve(ServeOptions),
    /// Show testloop at work on a bundled example, through a real MCP client
    Demo {
        /// Only copy this example into a new folder here, such as shop, skill-slugs or support-agent
        #[arg(long, value_name = "EXAMPLE")]
        copy: Option<String>,
    },
    /// Answer a client's hook, whose JSON is on stdin
    Hook {
        /// Default: Claude Code's input, and a plain block at a stop
        #[arg(long, value_parser = parse_client)]
        client: Option<Client>,
    },
    /// Print a script that completes commands in a shell
    Completions { shell: clap_complete::Shell },
    /// Write the JSON Schemas, and the reference page that is made from them
    #[command(hide = true)]
    Schemas { folder: PathBuf, reference: PathBuf },
}

#[derive(Args)]
struct ServeOptions {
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
}

pub fn main() -> ExitCode {
    // These two start often, and do not need every tool's schema.
    let needs_no_tool_commands = std::env::args_os()
        .nth(1)
        .is_some_and(|word| word == "serve" || word == "hook");
    let mut command = Cli::command();
    if !needs_no_tool_commands {
        command = tool_commands::add_to(command);
    }
    let matches = match command.try_get_matches() {
        // To most clients, the exit status of wrong usage means that the action is refused.
        Err(error)
            if std::env::args_os()
                .nth(1)
                .is_some_and(|word| word == "hook") =>
        {
            let _ = error.print();
            return ExitCode::SUCCESS;
        }
        matches => matches.unwrap_or_else(|error| error.exit()),
    };
    let exit = run(&matches).unwrap_or_else(|problem| {
        output::refusal(&problem);
        if USAGE_CODES.contains(&problem.code) {
            Exit::Usage
        } else {
            Exit::Undecided
        }
    });
    ExitCode::from(exit as u8)
}

fn run(matches: &ArgMatches) -> Result<Exit> {
    let root = matches.get_one::<PathBuf>("root").map(PathBuf::as_path);
    if !matches
        .subcommand_name()
        .is_some_and(OwnCommand::has_subcommand)
    {
        return tool_commands::run(&Workspace::locate(root)?, matches);
    }
    match OwnCommand::from_arg_matches(matches).map_err(Problem::internal)? {
        OwnCommand::Serve(options) => serve(Workspace::locate(root)?, options)?,
        OwnCommand::Demo { copy: None } => demo::run()?,
        OwnCommand::Demo {
            copy: Some(example),
        } => demo::copy(&example)?,
        OwnCommand::Hook { client } => answer_hook(root, client),
        OwnCommand::Completions { shell } => print_completions(shell),
        OwnCommand::Schemas { folder, reference } => {
            catalogue::write_schemas(&folder)?;
            replace_file(&reference, catalogue::reference().as_bytes())?;
        }
    }
    Ok(Exit::Success)
}

fn serve(workspace: Workspace, options: ServeOptions) -> Result<()> {
    queue::set_limits(options.max_jobs, options.max_queued);
    let toolsets = options.toolsets;
    let mut tools = catalogue::tools();
    tools.retain(|tool| match tool.availability {
        Availability::Always => true,
        Availability::CliOnly => false,
        Availability::In(toolset) => toolsets.is_empty() || toolsets.contains(&toolset),
    });
    let http = options.http.map(|address| HttpOptions {
        address,
        no_auth: options.no_auth,
        allowed_hosts: options.allow_host,
    });
    mcp::serve(Server::new(workspace, tools), http)
}

/// A hook that breaks must not hold the agent up, so its error is only printed.
fn answer_hook(root: Option<&Path>, client: Option<Client>) {
    let answer = std::panic::catch_unwind(|| hooks::answer(root, client, std::io::stdin().lock()));
    match answer.unwrap_or_else(|panic| Err(Problem::from_panic(&*panic))) {
        Ok(Some(answer)) => print(answer),
        Ok(None) => {}
        Err(problem) => eprintln!("{problem}"),
    }
}

fn parse_client(name: &str) -> Result<Client, String> {
    let client = Client::ALL
        .into_iter()
        .find(|client| client.as_str() == name);
    client.ok_or_else(|| format!("give one of {}", Client::ALL.map(Client::as_str).join(", ")))
}

fn print_completions(shell: clap_complete::Shell) {
    let mut command = tool_commands::add_to(Cli::command());
    // Written straight to a closed pipe, the script would make clap_complete panic.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "testloop", &mut script);
    print(text::decode(&script));
}

fn parse_address(text: &str) -> Result<SocketAddr, &'static str> {
    let address = text
        .to_socket_addrs()
        .ok()
        .and_then(|mut addresses| addresses.next());
    address.ok_or("give a host and a port, such as 127.0.0.1:7410")
}
