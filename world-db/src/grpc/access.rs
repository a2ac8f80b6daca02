//! How a caller shows that it knows the cluster's secret, without sending it.

use myriad_proto::WorldTime;
use myriad_proto::packet::Secret;
use subtle::ConstantTimeEq;
use tonic::{Request, Status};

/// The metadata key that carries a [`proof`].
pub const PROOF_HEADER: &str = "myriad-proof";
/// How far a proof's time may be from the server's.
const TOLERANCE_SECONDS: u64 = 60;

/// `SECONDS.HEX`, where HEX is HMAC-SHA-256 under `secret` of `world-db proof SECONDS\x01`.
pub fn proof(secret: &Secret, now: WorldTime) -> String {
    proof_at(secret, now.0 / 1_000_000)
}

fn proof_at(secret: &Secret, seconds: u64) -> String {
    let derived = secret.derive(&[format!("world-db proof {seconds}").as_bytes()]);
    format!("{seconds}.{}", hex::encode(derived.0))
}

/// Refuses a request that does not carry a recent [`proof`].
pub fn verify<T>(secret: &Secret, now: WorldTime, request: &Request<T>) -> Result<(), Status> {
    let proven = || {
        let given = request.metadata().get(PROOF_HEADER)?.to_str().ok()?;
        let seconds: u64 = given.split_once('.')?.0.parse().ok()?;
        let recent = seconds.abs_diff(now.0 / 1_000_000) <= TOLERANCE_SECONDS;
        let equal = proof_at(secret, seconds).as_bytes().ct_eq(given.as_bytes());
        (recent && bool::from(equal)).then_some(())
    };
    proven().ok_or_else(|| {
        Status::unauthenticated(
            "this server needs proof of the cluster's secret, from a clock within 60 s of its own",
        )
    })
}

/// A request that carries a proof, if there is a secret.
pub(super) fn signed<T>(secret: Option<&Secret>, message: T) -> Request<T> {
    let mut request = Request::new(message);
    if let Some(secret) = secret {
        let proof = proof(secret, myriad_net::world_time());
        let value = proof.parse().expect("a proof is digits, a dot and hex");
        request.metadata_mut().insert(PROOF_HEADER, value);
    }
    request
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_recent_proof_of_the_right_secret_passes() {
        let (secret, now) = (Secret([1; 32]), myriad_net::world_time());
        let request = signed(Some(&secret), ());
        assert!(verify(&secret, now, &request).is_ok());
        assert!(verify(&Secret([2; 32]), now, &request).is_err());
        assert!(verify(&secret, WorldTime(now.0 + 120_000_000), &request).is_err());
        assert!(verify(&secret, now, &Request::new(())).is_err());
    }
}
