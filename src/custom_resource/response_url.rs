//! The pre-signed URL that takes the answer.

use std::time::{Duration, SystemTime};

use chrono::NaiveDateTime;
use reqwest::Url;
use secrecy::{ExposeSecret, SecretString};

/// Whoever has its query can answer for us, so it has no `Display`, and `Debug` hides it.
#[derive(Debug, Clone)]
pub struct ResponseUrl {
    text: SecretString,
    /// When CloudFormation made the request. It is the same for every delivery.
    pub signed_at: Option<SystemTime>,
    pub expires_at: Option<SystemTime>,
}

impl ResponseUrl {
    /// Accepts https, and http on loopback.
    pub fn parse(text: &str) -> Option<Self> {
        let url = Url::parse(text).ok()?;
        let host = url.host_str()?.trim_matches(['[', ']']);
        let is_loopback =
            host == "localhost" || host.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback());
        if !(url.scheme() == "https" || url.scheme() == "http" && is_loopback) {
            return None;
        }
        let parameter = |name| url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value);
        let signed_at = parameter("X-Amz-Date")
            .and_then(|date| NaiveDateTime::parse_from_str(&date, "%Y%m%dT%H%M%SZ").ok())
            .map(|date| SystemTime::from(date.and_utc()));
        let lifetime = parameter("X-Amz-Expires").and_then(|seconds| seconds.parse::<u32>().ok());
        let expires_at =
            signed_at.zip(lifetime).map(|(at, seconds)| at + Duration::from_secs(seconds.into()));
        Some(Self { text: text.into(), signed_at, expires_at })
    }

    /// The URL byte for byte, as its signature needs.
    pub fn expose(&self) -> &str {
        self.text.expose_secret()
    }
}
