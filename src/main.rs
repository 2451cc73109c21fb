fn main() -> std::process::ExitCode {
    cluster_tool::main()
}
