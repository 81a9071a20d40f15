fn main() -> std::process::ExitCode {
    relaygrid::cli::main()
}
