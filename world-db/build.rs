//! Generates the gRPC code, with no need for `protoc`.

#[cfg(feature = "grpc")]
fn main() -> Result<(), Box<dyn std::error::Error>> {
    use protox::prost::Message;

    println!("cargo::rerun-if-changed=proto");
    let [world, link] = ["myriad/world/v1/world.proto", "myriad/link/v1/link.proto"]
        .map(|file| protox::compile([file], ["proto"]));
    let world = world?;
    let out = std::path::PathBuf::from(std::env::var("OUT_DIR")?);
    std::fs::write(out.join("descriptors.bin"), world.encode_to_vec())?;
    tonic_prost_build::configure().compile_fds(world)?;
    tonic_prost_build::configure()
        .bytes(".")
        .compile_fds(link?)?;
    Ok(())
}

#[cfg(not(feature = "grpc"))]
fn main() {
    println!("cargo::rerun-if-changed=build.rs");
}
