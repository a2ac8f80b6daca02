//! Keeps a server's credentials the same as its folder.

use std::path::PathBuf;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use myriad_net::tls::{Credentials, KeyFiles};

/// Reading a few small files needs no signal, and sees through the links of a mounted secret.
const INTERVAL: Duration = Duration::from_secs(1);

/// Reloads for ever. A folder that cannot be used leaves the keys as they were.
pub(crate) async fn follow(folder: PathBuf, credentials: Credentials) {
    let count = |outcome| metrics::counter!("myriad_keys_reloads_total", "outcome" => outcome);
    let (loaded, failed) = (count("loaded"), count("failed"));
    let (mut last_error, mut repeats) = (None, 0);
    loop {
        publish_expiry(&credentials);
        tokio::time::sleep(INTERVAL).await;
        let (path, shared) = (folder.clone(), credentials.clone());
        let reload = move || shared.replace(&KeyFiles::read(&path, shared.role())?);
        let Ok(outcome) = tokio::task::spawn_blocking(reload).await else {
            return;
        };
        if outcome == Ok(true) {
            loaded.increment(1);
            let fingerprint = credentials.keys().fingerprint();
            tracing::info!(fingerprint, "new keys are in use");
        }
        let error = outcome.err();
        repeats = if error == last_error { repeats + 1 } else { 0 };
        // Not at first sight, which may be of a copy that is half done.
        if let Some(error) = error.as_ref().filter(|_| repeats > 0) {
            failed.increment(1);
            if repeats % 60 == 1 {
                let folder = folder.display();
                tracing::error!(%folder, %error, "cannot reload the keys; keeping the old ones");
            }
        }
        last_error = error;
    }
}

fn publish_expiry(credentials: &Credentials) {
    let publish = |certificate: &'static str, time: SystemTime| {
        let name = "myriad_certificate_expiry_timestamp_seconds";
        let seconds = time.duration_since(UNIX_EPOCH).unwrap_or_default();
        metrics::gauge!(name, "certificate" => certificate).set(seconds);
    };
    let keys = credentials.keys();
    publish("own", keys.expires());
    publish("authority", keys.authority_expires());
}
