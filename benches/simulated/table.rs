//! Markdown tables.

/// `header` and each of `rows` hold cells separated by `|`.
pub fn print(title: &str, header: &str, rows: impl IntoIterator<Item = String>) {
    println!("### {title} (simulated)\n\n| {header} |\n|{}", "---|".repeat(header.split('|').count()));
    rows.into_iter().for_each(|row| println!("| {row} |"));
    println!();
}

pub fn verdict(is_met: bool) -> &'static str {
    if is_met { "met" } else { "**missed**" }
}
