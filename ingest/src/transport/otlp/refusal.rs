//! Why a request is turned down.

use axum::http::StatusCode;

pub struct Refusal {
    pub status: StatusCode,
    /// The cause and, where there is one, the fix.
    pub message: String,
}

impl Refusal {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Refusal {
        Refusal { status, message: message.into() }
    }

    /// The exporter will try again.
    pub fn unavailable(message: impl Into<String>) -> Refusal {
        Refusal::new(StatusCode::SERVICE_UNAVAILABLE, message)
    }

    /// `limit` is in bytes.
    pub fn too_large(limit: usize) -> Refusal {
        Refusal::batch_too_large(format!("the body is larger than {} MiB", limit >> 20))
    }

    pub fn batch_too_large(cause: impl std::fmt::Display) -> Refusal {
        let message = format!("{cause}. Lower OTEL_BSP_MAX_EXPORT_BATCH_SIZE");
        Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, message)
    }

    pub fn grpc_code(&self) -> i32 {
        match self.status {
            StatusCode::REQUEST_TIMEOUT => 4,   // DEADLINE_EXCEEDED
            StatusCode::FORBIDDEN => 7,         // PERMISSION_DENIED
            StatusCode::PAYLOAD_TOO_LARGE => 8, // RESOURCE_EXHAUSTED
            StatusCode::NOT_FOUND | StatusCode::UNSUPPORTED_MEDIA_TYPE => 12, // UNIMPLEMENTED
            StatusCode::SERVICE_UNAVAILABLE => 14, // UNAVAILABLE
            StatusCode::UNAUTHORIZED => 16,     // UNAUTHENTICATED
            _ => 3,                             // INVALID_ARGUMENT
        }
    }
}
