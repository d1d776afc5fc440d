use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use colfs::runtime::Engine;
use colfs::tree::{Sources, Tree};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    env_logger::init();
    let mut paths: Vec<PathBuf> = std::env::args_os().skip(1).map(Into::into).collect();
    let (command, last) = (
        paths.remove(0),
        paths
            .pop()
            .ok_or("usage: colfs cat|ls|mount SOURCE... PATH")?,
    );
    let engine = Engine::new(256 << 20, std::thread::available_parallelism()?.get());
    let tree = Tree::open(
        Sources {
            paths,
            ..Sources::default()
        },
        engine.clone(),
    )?;
    if command.as_os_str() == "mount" {
        return Ok(colfs::fuse::mount(tree, &last, "colfs", false)?.wait()?);
    }
    let node = tree.resolve(last.as_os_str().as_bytes(), &engine.context())?;
    let mut out = std::io::stdout().lock();
    match node.stream() {
        Some(stream) => stream.open().copy_to(&mut out)??,
        None => node
            .list(&engine.context())?
            .iter()
            .try_for_each(|entry| writeln!(out, "{}", entry.name))?,
    }
    Ok(())
}
