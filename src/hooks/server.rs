//! The viewer's end of the socket.

use std::io::BufReader;

use super::socket::{self, Request, Status};

pub fn start(status: Status) {
    let Ok(Some(claim)) = socket::claim() else { return };
    std::thread::spawn(move || {
        let claim = claim;
        for stream in claim.listener.incoming().flatten() {
            if let Ok(Request::Status) = socket::receive(&mut BufReader::new(&stream)) {
                socket::send(&stream, &status).ok();
            }
        }
    });
}
