import gzip
import importlib.util
import os
import sqlite3
import struct
import unittest
import warnings
import zipfile
from contextlib import closing

from command import CommandTest


class FileKinds(CommandTest):
    def assert_told(self, words, name="file.pt"):
        with self.subTest(words):
            self.assert_refused(words, "capture", name, "-o", "out.fscope")

    def assert_is_model(self, name):
        self.assert_refused("is a TorchScript model, not", "report", name)

    def test_what_is_no_file(self):
        self.assert_told("does not exist")
        (self.folder / "folder.pt").mkdir()
        self.assert_told("is a folder", "folder.pt")
        os.mkfifo(self.folder / "pipe.pt")
        self.assert_told("is a pipe", "pipe.pt")

    def test_other_formats(self):
        header = b'{"w":{"dtype":"F32","shape":[1],"data_offsets":[0,4]}}'.ljust(ord("{"))
        for words, content in [
            ("is empty", b""),
            ("safetensors", struct.pack("<Q", len(header)) + header + bytes(4)),
            ("ONNX", b"\x08\x07\x12\x07pytorch\x1a\x052.1.0"),
            ("git lfs pull", b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n"),
            ("web page", b"\n<!DOCTYPE html><title>404</title>"),
            ("is JSON, but not", b'{"architectures": ["BertModel"]}'),
            ("is JSON, but not", b"[1, 2]"),
            ("other text before its trace", b'```json\n{"traceEvents": []}\n```'),
            ("is gzipped", gzip.compress(b"PK\3\4")),
            ("gzip file that is empty, damaged or cut short", gzip.compress(b"{}")[:11]),
            ("nsys export --type sqlite", b"NVIDIA Tegra Profiler Report 2024"),
            ("is not a model, a Fusescope session, a profiler trace, a memory snapshot, IR text", b"hello"),
        ]:
            (self.folder / "file.pt").write_bytes(content)
            self.assert_told(words)

    def test_other_containers(self):
        with zipfile.ZipFile(self.folder / "file.pt", "w") as archive:
            archive.writestr("download/model.pt", "")
        self.assert_told("unpack it")
        with closing(sqlite3.connect(self.folder / "other.db")) as database:
            database.execute("CREATE TABLE runs (id)")
        self.assert_told("neither a Fusescope session nor an Nsight Systems export", "other.db")

    @unittest.skipUnless(importlib.util.find_spec("torch"), "needs PyTorch")
    def test_what_pytorch_writes(self):
        import torch

        self.enterContext(warnings.catch_warnings(action="ignore"))
        model = torch.nn.Linear(2, 2)
        path = self.folder / "file.pt"
        for protocol in (2, 4):
            for words, value, zipped in [
                ("is a state_dict or checkpoint", model.state_dict(), True),
                ("is a state_dict or checkpoint", {"epoch": 3, "model": model.state_dict()}, True),
                ("is a pickled Python module", model, True),
                ("--inputs @file.pt", torch.ones(2), True),
                ("before PyTorch 1.6", model.state_dict(), False),
            ]:
                torch.save(value, path, pickle_protocol=protocol, _use_new_zipfile_serialization=zipped)
                self.assert_told(words)

        scripted = torch.jit.script(model)
        scripted.save(self.folder / "modèle 1.json")
        self.assert_is_model("modèle 1.json")
        for flatbuffer in (False, True):
            scripted._save_for_lite_interpreter(str(path), _use_flatbuffer=flatbuffer)
            self.assert_is_model("file.pt")
        path.write_bytes((self.folder / "modèle 1.json").read_bytes()[:-200])
        self.assert_told("is cut short")
