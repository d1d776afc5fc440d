fn main() {
    colfs::runtime::heap::tune();
    std::process::exit(colfs::cli::run(std::env::args_os().collect()));
}
