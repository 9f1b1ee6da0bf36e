//! One AWS call: its place in the rate budget, its time limit, and what its failure means.

use std::error::Error;
use std::time::Duration;

use aws_smithy_runtime_api::client::orchestrator::HttpResponse;
use aws_smithy_runtime_api::client::result::SdkError;
use aws_smithy_types::error::metadata::ProvideErrorMetadata;
use backon::{ExponentialBuilder, Retryable};
use strum::VariantArray;

pub use super::pace::Bucket;
use super::pace::Pace;
use crate::model::fault::{Fault, FaultKind};

/// More would add little speed under the rate budget, and each holds a page in memory.
pub const CALLS_AT_ONCE: usize = 8;

pub struct Caller {
    paces: Vec<Pace>,
    pub timeout: Duration,
}

impl Caller {
    /// It keeps to `percent` of each of AWS's rate limits.
    pub fn new(timeout: Duration, percent: u32) -> Self {
        Self { paces: Bucket::VARIANTS.iter().map(|bucket| Pace::new(*bucket, percent)).collect(), timeout }
    }

    /// Waits until the budget allows a call.
    pub async fn admit(&self, bucket: Bucket) {
        self.paces[bucket as usize].admit().await;
    }

    /// Makes a write that has been admitted.
    pub async fn send<T, E: ProvideErrorMetadata + Error + 'static>(
        &self,
        operation: &'static str,
        bucket: Bucket,
        call: impl Future<Output = Result<T, SdkError<E, HttpResponse>>>,
    ) -> Result<T, Fault> {
        tracing::debug!(operation, "calling");
        // The SDK's futures are large, and would make every future that awaits one as large.
        match tokio::time::timeout(self.timeout, Box::pin(call)).await {
            Ok(result) => result.map_err(|error| classify(operation, &error)).inspect_err(|fault| {
                if fault.kind == FaultKind::Throttled {
                    self.paces[bucket as usize].slow_down();
                }
            }),
            Err(_) => {
                let message = format!("no reply within {:.0?}", self.timeout);
                Err(Fault { operation, kind: FaultKind::TimedOut, message })
            }
        }
    }

    pub async fn once<T, E: ProvideErrorMetadata + Error + 'static>(
        &self,
        operation: &'static str,
        bucket: Bucket,
        call: impl Future<Output = Result<T, SdkError<E, HttpResponse>>>,
    ) -> Result<T, Fault> {
        self.admit(bucket).await;
        self.send(operation, bucket, call).await
    }

    /// Retries a read, so that one bad call doesn't cost the whole pass. One that hangs is reported at
    /// once, while there is time to say so.
    pub async fn read<T, E: ProvideErrorMetadata + Error + 'static, Call>(
        &self,
        operation: &'static str,
        bucket: Bucket,
        call: impl Fn() -> Call,
    ) -> Result<T, Fault>
    where
        Call: Future<Output = Result<T, SdkError<E, HttpResponse>>>,
    {
        let is_worth_retrying =
            |fault: &Fault| matches!(fault.kind, FaultKind::Throttled | FaultKind::Transient);
        (|| self.once(operation, bucket, call())).retry(backoff()).when(is_worth_retrying).await
    }
}

/// Whether the same call may succeed later, with nobody having to mend anything.
pub fn may_pass(fault: &Fault) -> bool {
    matches!(fault.kind, FaultKind::Throttled | FaultKind::Transient | FaultKind::TimedOut)
}

pub fn backoff() -> ExponentialBuilder {
    ExponentialBuilder::new().with_min_delay(Duration::from_millis(100)).with_max_times(4)
}

/// Goes by the error's code, because the service models leave out several that are sent.
fn classify<E: ProvideErrorMetadata + Error + 'static>(
    operation: &'static str,
    error: &SdkError<E, HttpResponse>,
) -> Fault {
    let SdkError::ServiceError(refusal) = error else {
        let is_passing = match error {
            SdkError::DispatchFailure(failure) => failure.is_io() || failure.is_timeout(),
            SdkError::ConstructionFailure(_) => false,
            _ => true,
        };
        // A connector error begins with a label of its kind, such as "other".
        let causes = std::iter::successors(error.source(), |&cause| cause.source());
        let message = causes
            .skip(usize::from(matches!(error, SdkError::DispatchFailure(_))))
            .map(ToString::to_string)
            .collect::<Vec<_>>()
            .join(": ");
        return Fault {
            operation,
            kind: if is_passing { FaultKind::Transient } else { FaultKind::Rejected },
            message,
        };
    };
    let status = refusal.raw().status().as_u16();
    let (code, message) = (error.code().unwrap_or_default(), error.message().unwrap_or_default());
    let kind = match code {
        _ if status == 429 || code.starts_with("Throttling") || code == "RequestLimitExceeded" => {
            FaultKind::Throttled
        }
        _ if status >= 500 || message.contains("Cluster was not ACTIVE") => FaultKind::Transient,
        "UpdateInProgressException" | "ScalingActivityInProgress" | "ServerException" => FaultKind::Transient,
        _ if message.contains("Unable to assume the service linked role") => FaultKind::NoServiceRole,
        "ResourceInUseException" => FaultKind::InUse,
        "UnrecognizedClientException" | "InvalidClientTokenId" => FaultKind::Denied,
        _ if status == 403 || code.starts_with("AccessDenied") => FaultKind::Denied,
        _ => FaultKind::Rejected,
    };
    let message =
        if code.is_empty() { format!("HTTP status {status}") } else { format!("{code}: {message}") };
    Fault { operation, kind, message }
}
