//! One binary for all fuzz targets. FUZZ_TARGET names one; scripts/fuzz runs each.
#![no_main]

use std::sync::LazyLock;

use testloop::fuzzing;

static TARGET: LazyLock<fn(&[u8])> =
    LazyLock::new(|| match std::env::var("FUZZ_TARGET").as_deref() {
        Ok("reports") => fuzzing::reports,
        Ok("output") => fuzzing::output,
        Ok("files") => fuzzing::files,
        Ok("tasks") => fuzzing::tasks,
        Ok("messages") => fuzzing::messages,
        Ok("source") => fuzzing::source,
        _ => panic!("set FUZZ_TARGET to a folder name in fuzz/seeds"),
    });

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| TARGET(bytes));
