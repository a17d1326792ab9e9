_target_: src.datamodule.Blobs
batch_size: 64
