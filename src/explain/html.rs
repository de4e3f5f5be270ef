//! The parts that every web page of ours is made of. A page has no script and nothing to fetch.
//! Whatever a user may have written passes through [`escaped`].

pub use html_escape::encode_quoted_attribute as escaped;

const COMMON_STYLE: &str = include_str!("page.css");

/// Makes a whole page. `title` is plain text, `style` adds to the common CSS, and `body` is HTML.
pub fn page(title: &str, style: &str, body: &str) -> String {
    let title = escaped(title);
    format!(
        r#"<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>shoal: {title}</title>
<style>
{COMMON_STYLE}
{style}</style>
</head>
<body>
{body}</body>
</html>
"#
    )
}

/// A section that has nothing to say is left out, with its heading.
pub fn section(heading: &str, body: &str) -> String {
    if body.is_empty() {
        return String::new();
    }
    format!("<h2>{heading}</h2>\n{body}\n")
}

/// Puts a text, escaped, in an element.
pub fn element(tag: &str, text: &str) -> String {
    format!("<{tag}>{}</{tag}>", escaped(text))
}

/// Puts each text, escaped, in an element of its own.
pub fn elements(tag: &str, texts: &[String]) -> String {
    texts.iter().map(|text| element(tag, text)).collect()
}

pub fn list(sentences: &[String]) -> String {
    if sentences.is_empty() {
        return String::new();
    }
    format!("<ul>{}</ul>", elements("li", sentences))
}
