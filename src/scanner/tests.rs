//! Tests of where lexemes start and end.

use super::*;

const READ_VERSION_5: VersionComments = VersionComments::ReadUpTo(59_999);

/// Describes each lexeme but the spaces as `Kind(text)`, with `...` after one that is unterminated.
fn describe(text: &str, version_comments: VersionComments) -> String {
    let mut descriptions = Vec::new();
    for lexeme in Scanner::new(version_comments).lexemes(text.as_bytes()) {
        let kind = match lexeme.kind {
            LexemeKind::Space => continue,
            LexemeKind::String { .. } => "String".to_owned(),
            other => format!("{other:?}"),
        };
        let suffix = if lexeme.unterminated { "..." } else { "" };
        descriptions.push(format!("{kind}({}){suffix}", &text[lexeme.range()]));
    }
    descriptions.join(" ")
}

#[track_caller]
fn check(text: &str, expected: &str) {
    assert_eq!(describe(text, READ_VERSION_5), expected);
}

#[test]
fn words_and_variables() {
    check("a\x0B$b_1 né", "Word(a) Word($b_1) Word(né)");
    check(
        "@a,@@global.b",
        "Variable(@a) Symbol(,) Variable(@@global.b)",
    );
    check("@'a' x'ff'", "Variable(@) String('a') Word(x) String('ff')");
}

#[test]
fn numbers() {
    check(
        "1 1. .5 1.5e-3",
        "Number(1) Number(1.) Number(.5) Number(1.5e-3)",
    );
    check(
        "0xfF 0b10 1e5a",
        "Number(0xfF) Number(0b10) Number(1e5) Word(a)",
    );
    check(
        "2nd 0x 0xg 0b2 1e",
        "Word(2nd) Word(0x) Word(0xg) Word(0b2) Word(1e)",
    );
    check("t.1e5", "Word(t) Symbol(.) Word(1e5)");
    check("`t`.5", "QuotedName(`t`) Symbol(.) Word(5)");
}

#[test]
fn the_longest_operator_wins() {
    for operator in "<=> ->> -> <= >= <> != << >> := || &&".split(' ') {
        check(operator, &format!("Symbol({operator})"));
    }
    check("=-\\", "Symbol(=) Symbol(-) Symbol(\\)");
}

#[test]
fn quotes() {
    check(r#"'a''\'"' "b""'""#, r#"String('a''\'"') String("b""'")"#);
    check(r"`a``\` '\\'", r"QuotedName(`a``\`) String('\\')");
    for open in ["'a", "'a''", r"'a\'", r"'a\"] {
        check(open, &format!("String({open})..."));
    }
    check("`a", "QuotedName(`a)...");
}

#[test]
fn comments() {
    check(
        "# a\n-- b\r'\n--",
        "Comment(# a) Comment(-- b\r') Comment(--)",
    );
    check("1--1", "Number(1) Symbol(-) Symbol(-) Number(1)");
    check("/*/ ' */ /*+ a */", "Comment(/*/ ' */) Hint(/*+ a */)");
    check("/* a *", "Comment(/* a *)...");
    check("/*+ a", "Hint(/*+ a)...");
}

#[test]
fn version_comments() {
    check(
        "/*!40101 a*/ */",
        "VersionCommentStart(/*!40101) Word(a) VersionCommentEnd(*/) Symbol(*) Symbol(/)",
    );
    check("/*! a", "VersionCommentStart(/*!) Word(a)");
    check("/*!60000 a */", "Comment(/*!60000 a */)");
    check("/*!99999999999 a */", "Comment(/*!99999999999 a */)");
    assert_eq!(
        describe("/*! a */", VersionComments::Skip),
        "Comment(/*! a */)"
    );
}

#[test]
fn an_open_lexeme_resumes_on_later_lines() {
    let cases = [
        ["'a\\\n", "'' \" */\n", "b' c"],
        ["`a\n", "`` '\n", "\\` c"],
        ["/*+ a *\n", "/ '\n", "*/ c"],
    ];
    for [first, second, third] in cases {
        let opening = Scanner::new(READ_VERSION_5)
            .scan(first.as_bytes(), 0)
            .unwrap();
        let middle = opening.resume(second.as_bytes());
        assert_eq!(middle.range(), 0..second.len());

        let closing = middle.resume(third.as_bytes());
        assert_eq!(closing.kind, opening.kind);
        assert_eq!(closing.range(), 0..2);
        assert!(!closing.unterminated);
    }
}

#[test]
fn escapes() {
    assert_eq!(unquote(br"'\0\b\n\r\t\Z\\\q'"), b"\0\x08\n\r\t\x1A\\q");
    assert_eq!(unquote(br#"'\%\_''\'""'"#), br#"\%\_''"""#);
    assert_eq!(unquote(br"`a``\n`"), br"a`\n");
    assert_eq!(unquote(b"''"), b"");
}

/// Callers of `scan_quote_or_comment` rely on it to agree with a full scan.
#[test]
fn lexemes_cover_any_bytes_and_hide_no_quote_or_comment() {
    const ALPHABET: &[u8] = b"'\"`\\/*!+-#@.<>=01exb \n\xff";
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..20_000 {
        let text: Vec<u8> = (0..12)
            .map(|_| ALPHABET[random.usize(..ALPHABET.len())])
            .collect();
        let mut stepper = Scanner::new(READ_VERSION_5);
        let mut offset = 0;
        for lexeme in Scanner::new(READ_VERSION_5).lexemes(&text) {
            assert!(lexeme.start == offset && lexeme.end > offset);
            match stepper.scan_quote_or_comment(&text, offset) {
                Some(found) => assert_eq!(found, lexeme),
                None => {
                    for inside in lexeme.range() {
                        assert_eq!(stepper.scan_quote_or_comment(&text, inside), None);
                    }
                }
            }
            offset = lexeme.end;
        }
        assert_eq!(offset, text.len());
    }
}
