from limitscan.pipeline.store.records import Records

CONTENTS = {f"key {k}": bytes([k]) * (3 + k) for k in range(4)}


def test_a_file_cut_anywhere_keeps_the_records_before_the_cut(tmp_path):
    records = Records(tmp_path, "job")
    ends = []
    for record in CONTENTS.items():
        records.append([record])
        ends.append(records.files()[0].stat().st_size)
    (file,) = records.files()
    whole = file.read_bytes()
    for cut in range(len(whole) + 1):
        file.write_bytes(whole[:cut])
        assert records.read() == {key: CONTENTS[key] for key, end in zip(CONTENTS, ends, strict=True) if end <= cut}


def test_a_flipped_bit_never_gives_a_wrong_record(tmp_path):
    records = Records(tmp_path, "job")
    records.append(CONTENTS.items())
    (file,) = records.files()
    whole = file.read_bytes()
    for position in range(len(whole)):
        for bit in (1, 128):
            file.write_bytes(whole[:position] + bytes([whole[position] ^ bit]) + whole[position + 1 :])
            assert records.read().items() < CONTENTS.items()


def test_many_writers_files_are_merged_without_loss(tmp_path):
    contents = {str(k): bytes([k]) for k in range(200)}
    for key, content in contents.items():
        Records(tmp_path, f"job-{key}").append([(key, content)])
    records = Records(tmp_path)
    records.compact()
    assert len(records.files()) == 1
    assert records.read() == contents
