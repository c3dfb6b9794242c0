//! The escapes in a URL, such as `%40`.

/// A `%` that two hexadecimal digits do not follow stays as it is.
pub fn percent_decoded(text: &str) -> String {
    let mut pieces = text.split('%');
    let mut decoded = pieces.next().unwrap_or_default().as_bytes().to_vec();
    for piece in pieces {
        if let Some((digits, rest)) = piece.split_at_checked(2)
            && let Ok(byte) = u8::from_str_radix(digits, 16)
        {
            decoded.push(byte);
            decoded.extend(rest.as_bytes());
        } else {
            decoded.push(b'%');
            decoded.extend(piece.as_bytes());
        }
    }
    String::from_utf8_lossy(&decoded).into_owned()
}
