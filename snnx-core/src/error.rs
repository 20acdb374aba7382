pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("population `{population}`, with {models}: {cause}")]
    Model { population: String, models: String, cause: String },

    #[error(
        "population `{population}` fired more than {limit} spikes in one trial; \
         lower the weights into it, give it a `refractory` period, or lower `train.batch_size`"
    )]
    TooManySpikes { population: String, limit: usize },

    #[error("{what} is not finite; lower the weights, `loss.gain` or the rates, or raise `train.slope_floor`")]
    NotFinite { what: String },

    #[error("{0}")]
    Device(String),

    #[error("epoch {epoch}, batch {batch}: {cause}")]
    InBatch { epoch: usize, batch: usize, cause: Box<Error> },
}
