package image

// BuildID returns the file's, which may be empty.
func (im *Image) BuildID() []byte {
	const noteHeader = 16
	section := im.Section(".note.gnu.build-id")
	if section == nil {
		return nil
	}
	note := im.File(section.Off, section.Size)
	return note[min(len(note), noteHeader):]
}
