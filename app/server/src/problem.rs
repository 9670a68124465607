//! How is a request refused? With a status, and the same code, message and help that the command line gives.

use annals_ops::{Code, Failure};
use axum::{
    Json,
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use serde_json::json;

pub struct Problem {
    status: StatusCode,
    failure: Failure,
}

impl Problem {
    pub fn new(status: StatusCode, message: impl Into<String>, help: &str) -> Self {
        let code = match status {
            StatusCode::UNAUTHORIZED => Code::Unauthenticated,
            StatusCode::NOT_FOUND => Code::NotFound,
            _ if status.is_client_error() => Code::Usage,
            _ => Code::Failed,
        };
        Self { status, failure: Failure::new(code, message, help) }
    }

    pub fn unavailable(message: &str) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, message, "send the request again shortly")
    }

    pub fn no_route() -> Self {
        Self::new(StatusCode::NOT_FOUND, "there is no such route", "GET /api/v1/openapi.json lists them")
    }
}

pub fn status_of(failure: &Failure) -> StatusCode {
    match failure.code {
        Code::Usage | Code::UnreadableInput => StatusCode::BAD_REQUEST,
        Code::Unauthenticated => StatusCode::UNAUTHORIZED,
        Code::Forbidden => StatusCode::FORBIDDEN,
        Code::NotFound => StatusCode::NOT_FOUND,
        Code::Refused => StatusCode::CONFLICT,
        Code::Unavailable | Code::NotWriter => StatusCode::SERVICE_UNAVAILABLE,
        Code::DiskFull => StatusCode::INSUFFICIENT_STORAGE,
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    }
}

impl From<Failure> for Problem {
    fn from(failure: Failure) -> Self {
        Self { status: status_of(&failure), failure }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let mut response = (self.status, Json(json!({ "error": self.failure }))).into_response();
        let (name, value) = match self.status {
            StatusCode::UNAUTHORIZED => (header::WWW_AUTHENTICATE, "Bearer"),
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => (header::RETRY_AFTER, "1"),
            status => {
                // A fault of ours names files and positions. A fault of the request's may quote the request.
                if status.is_server_error() {
                    tracing::error!(cause = self.failure.message, "an operation failed");
                }
                return response;
            }
        };
        response.headers_mut().insert(name, HeaderValue::from_static(value));
        response
    }
}
