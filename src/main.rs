fn main() -> std::process::ExitCode {
    relaygrid::main()
}
