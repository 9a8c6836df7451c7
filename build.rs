fn main() {
    // Embedded folders: without this, cargo does not notice a file that was added to them.
    println!("cargo::rerun-if-changed=examples");
    println!("cargo::rerun-if-changed=skills");
}
