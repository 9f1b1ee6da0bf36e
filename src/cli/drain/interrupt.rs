//! Ctrl-C, and a polite kill.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::cli::INTERRUPTED;
use crate::cli::output::remark;

/// Gives a flag that the first signal raises. A second one ends the process.
pub fn listen() -> std::io::Result<Arc<AtomicBool>> {
    let flag = Arc::new(AtomicBool::new(false));
    #[cfg(unix)]
    let sources = {
        use tokio::signal::unix::{SignalKind, signal};
        [signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?]
    };
    #[cfg(windows)]
    let sources = [tokio::signal::windows::ctrl_c()?];
    for mut source in sources {
        let flag = flag.clone();
        tokio::spawn(async move {
            while source.recv().await.is_some() {
                if flag.swap(true, Ordering::Relaxed) {
                    remark("Quitting. Run the same command to go on, or add --undo to put the fleet back.");
                    std::process::exit(INTERRUPTED.into());
                }
                remark("Stopping safely. Interrupt again to quit at once.");
            }
        });
    }
    Ok(flag)
}
