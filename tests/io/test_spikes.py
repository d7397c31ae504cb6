def test_decimal_unit_ids_never_merge(tmp_path):
    (tmp_path / "spikes.csv").write_text("unit,time\n" + "".join(f"1.{k},{k}.5\n" for k in range(1, 11)))
    with pytest.raises(ValueError, match="would merge"):
        pc.read_spikes(tmp_path / "spikes.csv")
