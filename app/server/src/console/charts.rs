//! Stacked bars, with the same numbers as a table for whoever cannot see them.

use maud::{Markup, html};

use super::{widgets::table, words::number};

const LABELS_MAX: usize = 6;

pub struct Bar {
    pub label: String,
    /// One for each series.
    pub counts: Vec<u64>,
}

/// The scale reaches at least `top`, so that two charts can share one.
pub fn stacked(title: &str, series: &[String], bars: &[Bar], top: u64) -> Markup {
    let top = bars.iter().map(|bar| bar.counts.iter().sum()).fold(top.max(1), u64::max);
    let height = |count: u64| count as f64 * 100.0 / top as f64;
    let headings: Vec<_> = series.iter().map(|name| format!("#{name}")).collect();
    let headings: Vec<_> = ["Period"].into_iter().chain(headings.iter().map(String::as_str)).collect();
    let step = bars.len().div_ceil(LABELS_MAX).max(1);
    let middle = |index: usize| format!("{:.1}%", (index as f64 + 0.5) * 100.0 / bars.len() as f64);
    html! { figure.chart {
        div.scale { (number(top)) }
        svg.bars viewBox={ "0 0 " (bars.len() * 10) " 100" } preserveAspectRatio="none" role="img" aria-label=(title) {
            @for (index, bar) in bars.iter().enumerate() {
                @for (layer, &count) in bar.counts.iter().enumerate().filter(|(_, count)| **count > 0) {
                    @let y = 100.0 - height(bar.counts[..=layer].iter().sum());
                    rect class={ "series-" (layer % 8) } x=(index * 10 + 1) width="8" y={ (format!("{y:.2}")) } height={ (format!("{:.2}", height(count))) } {
                        title { (bar.label) " · " (series[layer]) ": " (number(count)) }
                    }
                }
            }
        }
        svg.axis aria-hidden="true" {
            @for (index, bar) in bars.iter().enumerate().skip(step / 2).step_by(step) { text x=(middle(index)) y="14" { (bar.label) } }
        }
        figcaption { @for (layer, name) in series.iter().enumerate() { span { i class={ "series-" (layer % 8) } {} (name) } } }
    }
    details {
        summary { "As a table" }
        (table(title, &headings, html! { @for bar in bars {
            tr { th scope="row" { (bar.label) } @for count in &bar.counts { td.number { (number(*count)) } } }
        } }))
    } }
}
