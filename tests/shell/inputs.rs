//! Runs the commands that `testdata/inputs/README.md` lists, each on one small dump, file or script.

use std::process::Command;

use regex::Regex;

use crate::{SHOAL, finish, testdata};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/testdata/inputs");

#[test]
fn each_input_gives_its_expected_output() {
    let entry = Regex::new(r"(?m)^- `(\w+)\.\w+`: .*\n  `shoal (.*)`$").unwrap();
    let readme = testdata("inputs/README.md");

    let mut checked = 0;
    for found in entry.captures_iter(&readme) {
        let name = &found[1];
        let mut command = Command::new("sh");
        command
            .args(["-c", &format!("\"$0\" {}", &found[2]), SHOAL])
            .current_dir(FOLDER);
        let ended = finish(&mut command, "");

        let expected = testdata(&format!("inputs/{name}.expected"));
        assert_eq!(ended.status, 0, "{name}: {}", ended.err);
        assert_eq!(ended.out, expected, "{name}");
        checked += 1;
    }

    // An entry that the pattern misses must not go unnoticed.
    let expected_files = glob::glob(&format!("{FOLDER}/*.expected")).unwrap();
    assert_eq!(checked, expected_files.count());
}
