<?xml version="1.0" encoding="UTF-8"?>
<!-- Sessions only: opening a model runs its code, which a double click should not do. -->
<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">
  <mime-type type="application/x-fusescope-session">
    <comment>Fusescope session</comment>
    <sub-class-of type="application/vnd.sqlite3"/>
    <icon name="fusescope"/>
    <glob pattern="*.fscope"/>
    <magic priority="60">
      <match type="string" offset="0" value="SQLite format 3">
        <match type="string" offset="68" value="FSCP"/>
      </match>
    </magic>
  </mime-type>
</mime-info>
