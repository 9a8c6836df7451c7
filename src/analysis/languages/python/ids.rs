//! pytest's ids, which the unittest runner follows: `FILE::Class::test[row]`.

use crate::analysis::languages::{ItemKind, TestItem};

/// `name` is what follows the file in an id.
pub fn declares(file: &str, test: &TestItem, name: &str) -> bool {
    if test.kind == ItemKind::Doctest {
        return name.ends_with(&doctest_name(file, test));
    }
    let name = name.split('[').next().unwrap_or_default();
    // A test in a mixin runs under the name of each class that inherits it.
    let may_be_inherited = test.name.contains("::") && !test.name.starts_with("Test");
    name == test.name || may_be_inherited && name.ends_with(&format!("::{}", test.leaf_name()))
}

/// As in `cart.Cart.total`, or `cart` for the module's own docstring.
fn doctest_name(file: &str, doctest: &TestItem) -> String {
    let module_path = file.trim_end_matches(".py").trim_end_matches("/__init__");
    let module = module_path.rsplit('/').next().unwrap_or_default();
    let dotted = format!("{module}.{}", doctest.name.replace("::", "."));
    dotted.trim_end_matches('.').to_owned()
}
