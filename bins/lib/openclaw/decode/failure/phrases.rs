//! The words by which OpenClaw tells one provider error from another, with the first of its releases
//! that knows each. A provider may have used them before.
//!
//! A phrase is in lower case, with a space for `_` and `-`. A `*` stands for any text.

/// A CLI backend has forgotten the conversation. The words would pass for those of bad credentials.
#[rustfmt::skip]
pub(super) const LOST_SESSION: &[&str] = &[
    // 2026.3.
    "session not found", "session expired", "session does not exist", "invalid session",
    "conversation not found", "conversation expired",
    // 2026.4.
    "no conversation found",
];

#[rustfmt::skip]
pub(super) const NO_SUCH_MODEL: &[&str] = &[
    // 2026.2.
    "unknown model", "model not found", "not found error",
    // 2026.4.
    "no endpoints found for", "is not a valid model id", "model has been deactivated",
];

/// The provider refuses the history that it was sent, as one with an expired signature.
#[rustfmt::skip]
pub(super) const BAD_HISTORY: &[&str] = &[
    // 2026.2.
    "roles must alternate", "incorrect role information",
    // 2026.4.
    "previous response id",
    // 2026.6.
    "thinking*signature", "signature*thinking",
];

/// Words that can only mean that the context is too large.
#[rustfmt::skip]
pub(super) const OVERFLOW: &[&str] = &[
    // 2026.2.
    "request too large", "request exceeds the maximum size", "context length exceeded",
    "maximum context length", "prompt is too long", "exceeds model context window",
    "model token limit", "context overflow", "exceed context limit", "max tokens*exceed*context",
    "input length*exceed*context", "413*too large", "上下文过长", "上下文超出", "上下文长度超", "超出最大上下文", "请压缩上下文",
    // 2026.3.
    "prompt too long", "context window exceeded",
    // 2026.4.
    "input exceeds*maximum number of tokens",
    // 2026.5.
    "context window*ran out of",
    // 2026.9.
    "configured context size",
];

/// Words for an overflow that other errors use too.
#[rustfmt::skip]
pub(super) const PERHAPS_OVERFLOW: &[&str] = &[
    // 2026.2.
    "context length", "context window",
    // 2026.4.
    "too many tokens", "input is too long", "input token count*exceeds", "available context size",
    // 2026.5.
    "maximum prompt length", "reduce the length of the messages", "token limit exceeded",
    // 2026.9.
    "maximum allowed input length", "context size has been exceeded", "prompt exceeds max",
    "more than max token",
];

#[rustfmt::skip]
pub(super) const TOKENS_A_MINUTE: &[&str] = &[
    // 2026.2.
    "tpm", "tokens per minute",
];

#[rustfmt::skip]
pub(super) const OUT_OF_CREDIT: &[&str] = &[
    // 2026.2.
    "payment required", "insufficient credit", "credit balance", "plans & billing",
    "insufficient balance", "billing error",
    // 2026.3.
    "insufficient quota", "insufficient usd or diem balance", "billing hard limit", "more credits",
    // 2026.4.
    "insufficient*balance", "out of extra usage", "draw from your extra usage",
    "extra usage is required", "\"code\":1311", "余额不足", "欠费", "usagelimiterror",
    // 2026.5.
    "used all available credits", "spend limit", "spending limit",
    "subscription plan*include access",
    // 2026.6.
    "invalidsubscription", "valid coding*plan subscription",
    // 2026.8.
    "available balance", "out of budget",
];

/// With status 402, these mean that somebody must pay, whatever else the error says.
#[rustfmt::skip]
pub(super) const PAYMENT_NEEDED: &[&str] = &[
    // 2026.2.
    "insufficient credits", "credit balance", "insufficient balance", "plans & billing", "top up",
    // 2026.3.
    "insufficient quota", "add more credits", "upgrade your plan", "hard limit reached",
];

/// With status 402, these mean a limit that ends by itself.
#[rustfmt::skip]
pub(super) const PASSING_LIMIT: &[&str] = &[
    // 2026.3.
    "automatic quota refresh", "rolling time window", "daily*limit", "weekly*limit",
    "monthly*limit", "organization*limit", "workspace*limit",
];

#[rustfmt::skip]
pub(super) const RATE_LIMIT: &[&str] = &[
    // 2026.2.
    "rate limit", "too many requests", "throttl", "model cooldown", "exceeded your current quota",
    "resource has been exhausted", "resource exhausted", "quota exceeded", "usage limit", "tpm",
    "tokens per minute",
    // 2026.3.
    "tokens per day", "daily limit", "weekly limit", "monthly limit",
    // 2026.4.
    "too many concurrent requests", "concurrency limit", "quota limit exceeded", "请求过于频繁", "调用频率",
    "频率限制", "配额不足", "配额已用尽", "额度不足", "额度已用尽",
];

#[rustfmt::skip]
pub(super) const OVERLOADED: &[&str] = &[
    // 2026.2.
    "overloaded", "service unavailable", "high demand",
    // 2026.4.
    "at capacity", "high load", "服务过载", "当前负载过高",
    // 2026.6.
    "访问量过大",
];

#[rustfmt::skip]
pub(super) const BAD_CREDENTIALS: &[&str] = &[
    // 2026.2.
    "api key", "credential", "invalid token", "authenticat", "unauthorized", "forbidden",
    "access denied", "oauth token refresh failed", "token has expired", "token*expired",
    "expired*token", "insufficient permission", "missing scope", "key has been disabled",
    "key has been revoked", "account has been deactivated",
    // 2026.3.
    "permission error", "not allowed for this organization", "failed to*extract*token",
    // 2026.4.
    "apikey", "refresh token", "invalid grant", "无权访问", "认证失败", "鉴权失败", "密钥无效",
    // 2026.5.
    "deactivated workspace",
    // 2026.6.
    "ce 011",
    // 2026.8.
    "not logged in",
];
