from scorbench_models.runtime.file_hash import hash_bytes, hash_file, hash_files

SHA256_OF_ABC = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"


def write_files(directory, *contents):
    directory.mkdir()
    paths = [directory / f"{index}.txt" for index in range(len(contents))]
    for path, content in zip(paths, contents, strict=True):
        path.write_text(content)
    return paths


def test_hash_bytes_and_hash_file_return_sha256(tmp_path):
    (path,) = write_files(tmp_path / "files", "abc")
    assert hash_bytes(b"abc") == hash_file(path) == SHA256_OF_ABC


def test_hash_files_depends_on_order_and_file_boundaries_but_not_on_paths(tmp_path):
    original_hash = hash_files(write_files(tmp_path / "original", "ab", "c"))
    assert hash_files(write_files(tmp_path / "copy", "ab", "c")) == original_hash
    assert hash_files(write_files(tmp_path / "reordered", "c", "ab")) != original_hash
    assert hash_files(write_files(tmp_path / "resplit", "a", "bc")) != original_hash
