fn main() -> std::process::ExitCode {
    snnx_cli::main()
}
