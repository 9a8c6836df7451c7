fn main() -> std::process::ExitCode {
    testloop::main()
}
