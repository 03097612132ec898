//! A GGUF file's metadata and tensors, by their names.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use candle_core::Device;
use candle_core::quantized::QTensor;
use candle_core::quantized::gguf_file::{Content, TensorInfo, Value};

pub(super) struct Gguf {
    content: Content,
    file: BufReader<File>,
}

impl Gguf {
    pub fn open(path: &Path) -> Result<Self> {
        let (mut file, length) = (BufReader::new(File::open(path)?), path.metadata()?.len());
        ensure!(file.fill_buf()?.starts_with(b"GGUF"), "it is no GGUF file, and has {length} bytes");
        let content = Content::read(&mut file)
            .map_err(|error| anyhow!("it is cut off or of an unknown kind ({})", plain(&error)))?;
        let end = |it: &TensorInfo| {
            it.offset
                .saturating_add((it.shape.elem_count() / it.ggml_dtype.block_size() * it.ggml_dtype.type_size()) as u64)
        };
        let needed = content.tensor_infos.values().map(end).max().context("it has no weights")?;
        ensure!(needed <= length.saturating_sub(content.tensor_data_offset), "it is cut off; download it again");
        Ok(Self { content, file })
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.content.metadata.get(key)?.to_string().ok().map(String::as_str)
    }

    pub fn flag(&self, key: &str) -> Option<bool> {
        self.content.metadata.get(key)?.to_bool().ok()
    }

    pub fn number(&self, key: &str) -> Option<f64> {
        number(self.content.metadata.get(key)?)
    }

    pub fn texts(&self, key: &str) -> Vec<&str> {
        self.list(key).iter().map(|it| it.to_string().map_or("", String::as_str)).collect()
    }

    pub fn numbers(&self, key: &str) -> Vec<f64> {
        self.list(key).iter().map(|it| number(it).unwrap_or_default()).collect()
    }

    fn list(&self, key: &str) -> &[Value] {
        self.content.metadata.get(key).and_then(|it| it.to_vec().ok()).map_or(&[], Vec::as_slice)
    }

    pub fn has_tensor(&self, name: &str) -> bool {
        self.content.tensor_infos.contains_key(name)
    }

    pub fn tensor(&mut self, name: &str) -> Result<QTensor> {
        let read = self.content.tensor(&mut self.file, name, &Device::Cpu);
        read.map_err(|error| anyhow!("can't read the tensor {name}: {}", plain(&error)))
    }

    /// One that the model doesn't have is empty.
    pub fn vector(&mut self, name: &str) -> Result<Vec<f32>> {
        if self.has_tensor(name) { Ok(self.tensor(name)?.dequantize(&Device::Cpu)?.to_vec1()?) } else { Ok(Vec::new()) }
    }
}

/// Without the backtrace that candle may add.
fn plain(error: &candle_core::Error) -> String {
    error.to_string().lines().next().unwrap_or_default().to_owned()
}

fn number(value: &Value) -> Option<f64> {
    match *value {
        Value::I32(number) => Some(number.into()),
        Value::F32(number) => Some(number.into()),
        Value::F64(number) => Some(number),
        _ => value.to_u64().ok().map(|number| number as f64),
    }
}
