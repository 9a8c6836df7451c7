//! The ids of `go test`: `IMPORT-PATH::TestName/subtest`.

use crate::analysis::languages::{TestAddress, TestItem};
use crate::base::types::RunnerId;

pub fn declares(file: &str, test: &TestItem, id: &str) -> bool {
    let (package, name) = id.split_once("::").unwrap_or_default();
    let folder = file.rsplit_once('/').map_or("", |(folder, _)| folder);
    name.split('/').next() == Some(&test.name) && package.ends_with(folder)
}

pub fn predicted(address: &TestAddress) -> RunnerId {
    let folder = address.file_in_package.folder();
    if folder.is_empty() {
        RunnerId::new(address.package, address.name)
    } else {
        RunnerId::new(&format!("{}/{folder}", address.package), address.name)
    }
}

pub fn module_path(go_mod: &str) -> Option<String> {
    let path = go_mod
        .lines()
        .find_map(|line| line.strip_prefix("module"))?;
    Some(path.trim_matches([' ', '"']).to_owned())
}
