//! Reads the numbers out of a server's Prometheus text.

use crate::http::{HttpClient, HttpError};

/// One server's metrics at one moment.
#[derive(Clone, Debug, Default)]
pub struct Scrape(String);

impl Scrape {
    /// Fetches `/metrics` from a server's admin endpoint.
    pub async fn fetch(admin: &HttpClient) -> Result<Self, HttpError> {
        let text = admin.get("/metrics").await?;
        Ok(Self(String::from_utf8_lossy(&text).into_owned()))
    }

    /// The sum of the series called `name`, over all their labels, if there are any. A name that is
    /// written with its labels, as in `seconds{quantile="0.99"}`, is that one series.
    pub fn sum(&self, name: &str) -> Option<f64> {
        let value = |line: &str| {
            let rest = line
                .strip_prefix(name)
                .filter(|rest| rest.starts_with([' ', '{']))?;
            rest.rsplit(' ').next()?.parse::<f64>().ok()
        };
        self.0
            .lines()
            .filter_map(value)
            .reduce(|sum, value| sum + value)
    }
}

impl From<String> for Scrape {
    fn from(text: String) -> Self {
        Self(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn series_are_summed_over_labels_and_longer_names_are_left_out() {
        let text =
            "# TYPE a counter\na{worker=\"0\"} 2\na{why=\"too late\"} 3.5\na_total 100\nb 7\n";
        let scrape = Scrape(text.to_owned());
        assert_eq!(
            ["a", "b", "c", "a{worker=\"0\"}"].map(|name| scrape.sum(name)),
            [Some(5.5), Some(7.0), None, Some(2.0)]
        );
    }
}
