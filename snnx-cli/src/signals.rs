//! Ctrl-C and SIGTERM. A run's files are fit to go on from at every moment, so the process only has to end.

pub fn watch() {
    #[cfg(unix)]
    if let Ok(mut signals) =
        signal_hook::iterator::Signals::new([signal_hook::consts::SIGINT, signal_hook::consts::SIGTERM])
    {
        std::thread::spawn(move || {
            signals.forever().next();
            say!("\ninterrupted; the same command goes on from the last checkpoint");
            crate::whole::exit_cleanly(130)
        });
    }
}
